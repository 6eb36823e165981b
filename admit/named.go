package admit

import (
	"cmp"
	"slices"
)

// named finds or inserts the item of a name in a sorted list. Names become
// metric labels, which must not repeat.
func named[T any](list *[]T, name string, nameOf func(*T) *string) *T {
	i, found := slices.BinarySearchFunc(*list, name, func(item T, name string) int { return cmp.Compare(*nameOf(&item), name) })
	if !found {
		var item T
		*nameOf(&item) = name
		*list = slices.Insert(*list, i, item)
	}
	return &(*list)[i]
}
