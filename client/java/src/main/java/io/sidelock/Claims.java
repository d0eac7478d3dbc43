package io.sidelock;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** The claims of a session in the order of their ids, and which of them belong together. */
final class Claims {
  private record Holding(String owner, String name) {}

  private final Map<Long, Claim> byId = new LinkedHashMap<>();
  private final Map<Holding, List<Claim>> byOwner = new HashMap<>();
  private long lastId;

  /** Gives it an id that has never been used. */
  void add(Claim claim) {
    claim.id = ++lastId;
    byId.put(claim.id, claim);
    for (Holding holding : holdings(claim)) {
      byOwner.computeIfAbsent(holding, key -> new ArrayList<>(2)).add(claim);
    }
  }

  /** A second time is harmless. */
  void remove(Claim claim) {
    if (byId.remove(claim.id) == null) {
      return;
    }
    for (Holding holding : holdings(claim)) {
      List<Claim> alike = byOwner.get(holding);
      alike.remove(alike.lastIndexOf(claim));
      if (alike.isEmpty()) {
        byOwner.remove(holding);
      }
    }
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

  /** The other claims of the same owner on any of its names. */
  List<Claim> twins(Claim claim) {
    List<Claim> twins = new ArrayList<>();
    holdings(claim).forEach(holding -> twins.addAll(byOwner.getOrDefault(holding, List.of())));
    twins.removeIf(twin -> twin == claim);
    return twins;
  }

  boolean hasExclusiveTwin(Claim claim) {
    return twins(claim).stream().anyMatch(twin -> twin.isInUse() && twin.isExclusive());
  }

  private static List<Holding> holdings(Claim claim) {
    String owner = claim.terms.getOwner();
    List<Holding> holdings = new ArrayList<>(1);
    for (int i = 0; !owner.isEmpty() && i < claim.terms.getNamesCount(); i++) {
      holdings.add(new Holding(owner, claim.terms.getNames(i)));
    }
    return holdings;
  }
}
