package io.sidelock;

import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** Finds a claim's twins: the other claims that its owner has on any of its names. */
final class OwnerIndex {
  private record Holding(String owner, String name) {}

  // A linked set is walked in the time of its present size, and a plain one in that of its largest.
  private final Map<Holding, Set<Claim>> claims = new HashMap<>();

  void add(Claim claim) {
    for (int i = 0; i < holdingCount(claim); i++) {
      claims.computeIfAbsent(holding(claim, i), key -> new LinkedHashSet<>(2)).add(claim);
    }
  }

  void remove(Claim claim) {
    for (int i = 0; i < holdingCount(claim) && !claims.isEmpty(); i++) {
      claims.computeIfPresent(
          holding(claim, i), (key, alike) -> alike.remove(claim) && alike.isEmpty() ? null : alike);
    }
  }

  boolean hasTwin(Claim claim, Predicate<Claim> matches) {
    for (int i = 0; i < holdingCount(claim); i++) {
      for (Claim twin : claims.getOrDefault(holding(claim, i), Set.of())) {
        if (twin != claim && matches.test(twin)) {
          return true;
        }
      }
    }
    return false;
  }

  private static int holdingCount(Claim claim) {
    return claim.terms.getOwner().isEmpty() ? 0 : claim.terms.getNamesCount();
  }

  private static Holding holding(Claim claim, int index) {
    return new Holding(claim.terms.getOwner(), claim.terms.getNames(index));
  }
}
