package rules

import "github.com/headroom/headroom/quota"

func (c *compiler) list(b *tableBuilder, list *List) {
	c.name("list", &list.Name, c.at(list))
	ids := b.patterns(&list.Match)
	k := keyOf(c.address)
	if list.Key != "" {
		k = c.key(list.Key, c.at(&list.Key), b.wildcardsOf(ids))
	}
	switch {
	case list.Allow == nil && list.Deny == nil:
		c.fail(c.at(list), "a list has neither allow nor deny; add one")
		return
	case k.String() == "path":
		c.fail(c.at(&list.Key), "a list of paths would miss their other spellings; put them in the match of a limit with rate: 0/s")
	case list.Allow != nil && len(list.Allow) == 0:
		c.fail(c.at(&list.Allow), "allow is empty, which would refuse everyone; add a member or remove it, or use a limit with rate: 0/s")
	case k.String() == c.address.String() && !(c.allNetworks(list.Allow) && c.allNetworks(list.Deny)):
		return
	}
	previous, _ := c.previous.named[list.Name].(*quota.List)
	rule, err := previous.With(quota.ListConfig{Name: list.Name, Key: k.Key, Allow: k.spellAll(list.Allow), Deny: k.spellAll(list.Deny), Shadow: list.Shadow})
	c.check(err, list)
	c.keep(list.Name, rule)
	b.addStep(step{check: rule, wildcards: wildcardsIn([]key{k})}, ids, nil)
}

func (c *compiler) allNetworks(members Strings) bool {
	for i, member := range members {
		if member == "" {
			continue
		}
		if _, ok := c.network(member, c.at(&members[i])); !ok {
			return false
		}
	}
	return true
}
