"""Status counts a lease's age from its grant, whichever sidecar gave that."""

from integration.trust.servers import let_pass
from support.api import pb, seconds
from support.waiting import now

KINDS = {
    ("plain",): {},
    ("shared",): {"mode": pb.MODE_SHARED},
    ("left", "right"): {},
    ("limited",): {"max_hold": 600},
    ("closed",): {"min_hold": 600},
    ("open again",): {"min_hold": 0.2},
    ("guarded",): {"crash_delay": 600},
}


def test_the_age_goes_on_over_each_restart_of_the_sidecar(sidecar):
    old = sidecar.session()
    asked_at = now()
    leases = {names: old.acquire(*names, **fields) for names, fields in KINDS.items()}
    granted_by = now()
    let_pass(0.3)

    for _ in range(2):
        new = sidecar.restart().session()
        for names, fields in KINDS.items():
            leases[names] = new.start_resume(old, leases[names], *names, **fields).result()
        old = new

        least = now() - granted_by
        ages = {tuple(each.names): seconds(each.age) for each in new.status().leases}
        most = now() - asked_at
        assert ages.keys() == KINDS.keys()
        assert all(least <= age <= most for age in ages.values()), (least, ages, most)
