package io.sidelock;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** The claims of a session in the order of their ids, and which of them belong together. */
final class Claims {
  private final Map<Long, Claim> byId = new LinkedHashMap<>();
  private final OwnerIndex owned = new OwnerIndex();
  private final OwnerIndex lost = new OwnerIndex();
  private long lastId;

  /** Gives it an id that has never been used. */
  void add(Claim claim) {
    claim.id = ++lastId;
    byId.put(claim.id, claim);
    owned.add(claim);
  }

  /** A second time is harmless. */
  void remove(Claim claim) {
    if (byId.remove(claim.id) != null) {
      owned.remove(claim);
      lost.remove(claim);
    }
  }

  void markLost(Claim claim) {
    claim.state = Claim.State.LOST;
    lost.add(claim);
  }

  /** Null if there is none. */
  Claim find(long id) {
    return byId.get(id);
  }

  Collection<Claim> all() {
    return byId.values();
  }

  /** A copy, so that claims may come and go while it is walked. */
  List<Claim> select(Predicate<Claim> wanted) {
    List<Claim> chosen = new ArrayList<>(byId.values());
    chosen.removeIf(wanted.negate());
    return chosen;
  }

  /** Whether its owner holds or wants another lease on any of its names. */
  boolean hasLiveTwin(Claim claim) {
    return owned.hasTwin(claim, twin -> twin.state != Claim.State.UNLOCKED);
  }

  boolean hasExclusiveTwin(Claim claim) {
    return owned.hasTwin(claim, twin -> twin.isInUse() && twin.isExclusive());
  }

  boolean hasUnknownTwin(Claim claim) {
    return owned.hasTwin(claim, twin -> twin.isInUse() && !twin.isKnown);
  }

  boolean hasLostTwin(Claim claim) {
    return lost.hasTwin(claim, twin -> twin.state == Claim.State.LOST);
  }
}
