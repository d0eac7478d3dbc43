include(Mutants.cmake)
pkg_check_modules(LUA REQUIRED lua5.1)
# Most of a run is spent in Lua, whose archive is quicker than its shared library.
find_library(LUA_ARCHIVE NAMES liblua5.1.a ${LUA_LIBRARIES} HINTS ${LUA_LIBRARY_DIRS} REQUIRED)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)

file(GLOB session CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/client/session/*.c)
add_library(sidelock_session STATIC ${session})
target_link_libraries(sidelock_session PUBLIC sidelock_common)

# These objects define sidecar/redis/redis.h, the log and as much of libev as the store uses, so the
# linker leaves the real ones out.
add_library(
  simulation_objects OBJECT
  app.c audit.c blockages.c connection.c core_remains.c liveness.c loop.c main.c pod.c probe.c remains.c
  run.c safety.c schedule.c sidecar.c successes.c summary.c tap.c values.c wire.c wishes.c
  ${PROJECT_SOURCE_DIR}/sidecar/service/messages.c
  faults/failovers.c faults/faults.c faults/moves.c faults/pods.c faults/sequences.c
  faults/servers.c faults/unwatched.c
  network/link.c network/look.c network/node.c network/redis.c network/routes.c
  network/subscriptions.c network/trace.c
  redis/commands.c redis/deployment.c redis/info.c redis/keyspace.c redis/redirection.c
  redis/script.c redis/server.c)
target_link_libraries(simulation_objects PUBLIC sidelock_session sidelockd_store sidelockd_core ${LUA_ARCHIVE} m
                                                PkgConfig::CRYPTO)
target_include_directories(simulation_objects SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
foreach(function clock_gettime arc4random arc4random_buf arc4random_uniform)
  target_link_options(simulation_objects PUBLIC LINKER:--wrap=${function})
endforeach()

add_test_program(simulation simulation_objects)
add_test(NAME simulation COMMAND simulation 1 1500)

# add_mutant(<what it lacks> <file of the product> <sed script> <simulation's option>...)
#
# Its test passes at the first seed that breaks `rule` in a `run`, from `first_seed` on.
function(add_mutant lack file script)
  set(name simulation_without_${lack})
  if(file MATCHES "\\.lua$")
    add_mutant_script(${name}_script ${file} "${script}")
    set(mutated $<TARGET_OBJECTS:${name}_script>)
  else()
    set(mutated ${CMAKE_CURRENT_BINARY_DIR}/without_${lack}.c)
    mutate(${mutated} ${file} "${script}")
  endif()
  add_test_program(${name} simulation_objects ${mutated})
  add_test(NAME ${name} COMMAND ${name} --find "${rule}" --runs ${run} ${ARGN} ${first_seed} 1000)
endfunction()

set(rule "one holder")
set(run storm)
set(first_seed 1)
set(one_server --topologies single)
set(hidden_join ${one_server} --faults hidden-join)

# --- The six rules of the roll call ---

# A newcomer is admitted at once.
add_mutant(witness lua/record/member.lua "s/entry.joined <= record.witnessed or/true or/"
           ${hidden_join})
# Any other newcomer will do as a witness.
add_mutant(chain lua/record/member.lua
           "s/entry.joined <= record.witnessed or/& entry.joined < record.newest or/" ${hidden_join})
# A lone newcomer opens a young epoch and admits itself, though nobody has vouched.
add_mutant(age lua/record/epoch.lua
           "s/= record.vouched and/= (record.vouched or now > (record.counted or now) + record.longest \\/ 20) and/"
           ${one_server} --faults cut,flush,crash)
# A member vouches after its membership has lapsed.
add_mutant(lapse sidecar/trust/next.c "s/now < past.vouches_until/0 < past.vouches_until/"
           ${hidden_join})
# Only the first copy counts.
add_mutant(merge lua/record/member.lua
           "s/if (record.merged or \"\"):find(mark, 1, true) then/if record.merged then/" ${hidden_join})
# A lease outlasts its sidecar's membership.
add_mutant(cap lua/record/member.lua "s/= now + caller.life,/= now + math.floor(caller.life * 0.4),/"
           ${one_server} --faults cut,flush)

# --- Epochs and looks ---

# The wait for those who do not answer is a twentieth of what it should be.
add_mutant(settling lua/record/epoch.lua "s/record.counted + record.longest/& \\/ 20/"
           ${one_server} --faults cut,restart)
# Every check-in counts as a look.
add_mutant(look lua/record/main.lua "s/^epoch.keep_time()/record.looked = caller.now &/"
           ${one_server} --faults old-primary)
add_mutant(eviction_check lua/locks/main.lua "s/flags:find(SCRIPT_FLAG_CHECK_EVICTIONS)/false/"
           ${one_server} --faults evict)
add_mutant(clock_check sidecar/trust/offset.c "s/return !has_stepped/return true/"
           ${one_server} --faults clock-forward)
# A lease allows only for the steps of the clock that its own sidecar can miss.
add_mutant(margin sidecar/trust/verdict.c "s/- trust_margin(/- 2 * trust_clock_tolerance(/"
           ${one_server} --faults clock-forward)
# A newcomer takes a silence for time that has passed.
add_mutant(silence lua/record/epoch.lua "s/caller.is_unsure and M.silence() or 0/0/"
           ${one_server} --faults unwatched-step)
add_mutant(counter_check lua/locks/main.lua "s/counter < tonumber(counter_seen)/false/"
           ${one_server} --faults rollback)
# Slots that arrive do not wait for pods that are silent.
add_mutant(slot_roll_call lua/record/epoch.lua
           "s/expect_everybody(true)/& record.waited = record.longest * 0.95/"
           --topologies cluster --faults early-move)

# --- Locks ---

# One server of three is enough.
add_mutant(majority sidecar/redlock/count.c "s/majority = redlock_majority(round)/& - 1/"
           --topologies redlock --faults cut)
# Anybody's release ends the holder's grant. The torture run uses the same script.
add_mutant_script(script_without_owner_check lua/locks/release.lua "${WITHOUT_OWNER_CHECK}")
add_mutant(owner_check lua/locks/release.lua "${WITHOUT_OWNER_CHECK}" ${one_server} --faults cut)
add_mutant(short_cut_owner_check lua/locks/main.lua
           "s/ and try(\"hexists\", key, id) == 1//;s/= (found.1. == \"0\" or found.1. == \"1\") and not/= not/"
           ${one_server} --faults cut,weather)
# The deadline counts from Redis's answer, and not from the sending of the write.
add_mutant(local_deadline sidecar/core/grant.c
           "s/timeline_end(valid_from,/timeline_end(clock_max(valid_from, now),/"
           ${one_server} --faults weather)

set(rule "no lease is forgotten")
# A lease is given up on the word of a server that would grant it to nobody else.
add_mutant(doubt sidecar/store/dispatch.c "s/needs_key && !batch->shows_absence/needs_key \\&\\& false/"
           --topologies redlock --faults crash,flush)
set(rule "one holder")

# --- Passing a grant on within a pod ---

# A grant goes to the first waiter, whatever mode or limit that asks for.
add_mutant(same_capacity sidecar/core/hand_over.c
           "s/queue_successor(claim->lock, grant->capacity)/queue_successor(claim->lock, claim->lock->queue ? claim->lock->queue->terms.capacity : 0)/"
           ${one_server} --faults pause-app)
add_mutant(same_spare sidecar/core/hand_over.c
           "s/queue_successor(queue->lock, spare->capacity)/queue_successor(queue->lock, queue->terms.capacity)/"
           ${one_server} --faults pause-app)

set(rule "no orphans")
set(run quiet)
# A spare that nobody takes is never released.
add_mutant(spare_release sidecar/core/grant.c "s/clock_min(now + TIMELINE_SPARE, turn_end(grant))/clock_after(now, NEVER)/"
           ${one_server})

set(rule "one holder")
set(run storm)

# --- Handing a lock over to another pod ---

set(scrambles ${one_server} --faults scrambles,lost-messages)
# The lease counts from the arrival of the message.
add_mutant(message_age sidecar/core/ask.c "s/valid_from -= now - ask->since/valid_from -= 0/" ${scrambles})
set(rule "token order")
# A message from an earlier epoch grants. Few seeds show that, so the search begins near one.
set(first_seed 340)
add_mutant(message_epoch sidecar/store/listener.c "s/&acquire, news->epoch/\\&acquire, owner->trust.epoch/"
           ${one_server} --faults scrambles,lost-messages,flush)
set(first_seed 1)
# A message that was meant for an earlier wait grants.
add_mutant(message_serial sidecar/core/ask.c "s/if (ours && granted)/if (ask->place \\&\\& granted)/"
           ${scrambles})

# --- Passing a lock on within a client ---

set(rule "one holder")
set(paused_app ${one_server} --faults pause-app)
# The lock is passed on although its owner has re-entered it.
add_mutant(lone_owner client/session/session.c "s/lease_has_twin(session, lease, is_any)/!is_any(lease)/" ${paused_app})
# An heir whose wait has just ended at the sidecar is forgotten, and its lock is released.
add_mutant(late_heir sidecar/core/succession.c "s/return has_passed ? revive/return false ? revive/"
           ${paused_app})

# --- Modes and deadlocks ---

set(rule "one holder")
# The lock becomes shared with the first exclusive lease that leaves, and not with the last.
add_mutant(last_writer sidecar/core/grant.c "s/grant->writers == 0 && grant->hold_count > 0/grant->writers < grant->hold_count/"
           ${paused_app})
# The largest of the holders' limits counts.
add_mutant(smallest_limit lua/locks/limits.lua
           "s/smallest = math.min(smallest, limit)/smallest = smallest < math.huge and math.max(smallest, limit) or limit/"
           ${paused_app})

# The short cut gives a permit whether or not one is free.
add_mutant(short_cut_limit lua/locks/join.lua "s/ and free >= 0//" ${paused_app})

set(rule "a revoke ends its owner's waits")
add_mutant(dismissal sidecar/core/wait.c "s/if (lease->wait->waiter.is_dismissed)/if (false)/"
           ${one_server} --faults revoke)

set(run quiet)
set(rule "true deadlocks")
# A blockage outlasts its wait.
add_mutant(blockage_end lua/locks/blocked.lua
           "s/ and now < sent + SCRIPT_BLOCKAGE_LIFE_MS//;s/count > 0 and sent then/count > 0 and sent and blockage ~= '' then/"
           ${one_server})

set(rule "token order")
set(run storm)
# A lease whose names were tried at once has the token of the first, and not the highest.
add_mutant(highest_token sidecar/core/wait.c
           "s/claims.wait->taken++..grant, now/claims[0 * wait->taken++].grant, now/"
           --topologies cluster --faults skew,revoke)

set(rule "deadlocks are reported")
set(run quiet)
# A blockage is written once, and runs out.
add_mutant(blockage_refresh sidecar/core/blocked.c "s/if (round->is_refresh ||/if (/" ${one_server})

set(rule progress)
# The modules take a further slot of a call for the one before it, and its waiters hear nothing.
add_mutant(next_slot lua/locks/main.lua "s/state_key, batch = keys.size + 1., nil/state_key = keys[size + 1]/"
           --topologies cluster)

# --- Values and jobs ---

set(rule "true value")
set(run storm)
# A lease that is written back has no note.
add_mutant(note lua/locks/renew.lua "s/if space ~=/if own and space ~=/"
           --jobs ${one_server} --faults flush)

set(rule "no skipped job")
# Any closed lock passes for a job that is done.
add_mutant(success lua/locks/lock.lua "s/succeeded_at = done and/succeeded_at = lock.state == 'gone' and 0 or done and/"
           --jobs ${one_server} --faults kill-app)

set(rule once)
set(run maintenance)
# Only the sidecar that ran a job remembers its success.
add_mutant(bystanders sidecar/core/success.c "s/if (!lock_find_grant(lock, runner->id)/& \\&\\& asked_at < 0/"
           --jobs ${one_server} --faults leave,flush)

# --- Pauses ---

set(rule "no needless pause")
set(run maintenance)
# Every epoch takes the whole settling time.
add_mutant(roll_call lua/record/epoch.lua "s/= record.vouched and/= false and/"
           ${one_server} --faults restart)
# A lock from before a backward step keeps its expiry.
add_mutant(shortening lua/locks/lock.lua "s/if batch.step and/if false and/"
           ${one_server} --faults dead-holder)
