package sidelock

type ownedName struct{ owner, name string }

// An ownerIndex finds a lease's twins: the other leases that its owner has on any of its names.
type ownerIndex map[ownedName]map[*lease]struct{}

func ownedNames(l *lease) []string {
	if l.Owner == "" {
		return nil
	}
	return l.Names
}

func (index ownerIndex) add(l *lease) {
	for _, name := range ownedNames(l) {
		key := ownedName{l.Owner, name}
		if index[key] == nil {
			index[key] = map[*lease]struct{}{}
		}
		index[key][l] = struct{}{}
	}
}

func (index ownerIndex) remove(l *lease) {
	for _, name := range ownedNames(l) {
		key := ownedName{l.Owner, name}
		if delete(index[key], l); len(index[key]) == 0 {
			delete(index, key)
		}
	}
}

func (index ownerIndex) hasTwin(l *lease, matches func(*lease) bool) bool {
	for _, name := range ownedNames(l) {
		for twin := range index[ownedName{l.Owner, name}] {
			if twin != l && matches(twin) {
				return true
			}
		}
	}
	return false
}
