package systemguard

import "os"

// OwnCgroups returns this process's directory under each controller that has one, and whether that is v2.
func OwnCgroups() (directories map[string]string, v2 bool) {
	groups := findCgroups(os.DirFS("/"))
	directories = map[string]string{}
	for controller, group := range map[string]cgroup{"cpu": groups.cpu, "cpuacct": groups.cpuacct, "memory": groups.memory} {
		if len(group.directories) > 0 {
			directories[controller] = "/" + group.directories[0]
		}
	}
	return directories, groups.memory.v2
}
