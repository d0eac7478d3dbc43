// Finds a lease's twins: the other leases that its owner has on any of its names.
'use strict';

/** @import { Lease } from './session.js' */

class OwnerIndex {
  /** @type {Map<string, Set<Lease>>} */
  #leases = new Map();

  /** @param {Lease} lease */
  add(lease) {
    lease.ownedNames?.forEach((key) => this.#leases.set(key, (this.#leases.get(key) ?? new Set()).add(lease)));
  }

  /** @param {Lease} lease */
  remove(lease) {
    lease.ownedNames?.forEach((key) => {
      const alike = this.#leases.get(key);
      if (alike?.delete(lease) && alike.size === 0) this.#leases.delete(key);
    });
  }

  /** @param {Lease} lease @param {(twin: Lease) => boolean} matches */
  hasTwin(lease, matches) {
    for (const key of lease.ownedNames ?? []) {
      for (const twin of this.#leases.get(key) ?? []) {
        if (twin !== lease && matches(twin)) return true;
      }
    }
    return false;
  }
}

module.exports = { OwnerIndex };
