"""What Diagnose says."""

import re

from support.api import pb

OK, WARNING, FAILURE = pb.SEVERITY_OK, pb.SEVERITY_WARNING, pb.SEVERITY_FAILURE


class Diagnosis:
    def __init__(self, sidecar):
        self.findings = list(sidecar.control.call("Diagnose").findings)
        print(*self.findings)
        assert all(bool(each.remedy) == (each.severity != OK) for each in self.findings)
        self.worst = max(each.severity for each in self.findings)
        promises = [each for each in self.findings if each.subject.startswith("promise: ")]
        assert len(promises) == 9
        self.weakened = {each.subject.split(": ")[1] for each in promises if each.severity != OK}

    def says(self, subject, severity, pattern=""):
        return any(
            (each.subject, each.severity) == (subject, severity)
            and re.search(pattern, f"{each.detail} => {each.remedy}")
            for each in self.findings
        )
