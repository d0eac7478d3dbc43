add_executable(sidelock_command
  arguments.c doctor.c fleet.c install.c json.c main.c output.c pods.c status.c table.c top.c
  words.c
  run/anchor.c run/descendants.c run/front.c run/guard.c run/job.c run/label.c run/notes.c
  run/once.c run/run.c run/signals.c run/terminal.c run/tripwire.c run/waiting.c)
set_target_properties(sidelock_command PROPERTIES OUTPUT_NAME sidelock)

# By file and by name, as the targets would bring the path of the shared protobuf-c with them.
target_sources(sidelock_command PRIVATE $<TARGET_OBJECTS:sidelock_objects>)
target_link_libraries(sidelock_command PRIVATE $<TARGET_FILE:sidelock_common>
                      $<TARGET_FILE:sidelock_proto> protobuf-c jansson utf8proc)
add_dependencies(sidelock_command sidelock_objects sidelock_common sidelock_proto)

# `sidelock install` copies this program into images that have another libc, or none. The sanitizers
# cannot be linked that way.
if(NOT SIDELOCK_SANITIZE)
  target_link_options(sidelock_command PRIVATE -static-pie)
endif()

install(TARGETS sidelock_command)
