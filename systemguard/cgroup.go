package systemguard

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/headroom/headroom/admit"
)

// cgroups is where the process stands under each controller. Hybrid hosts
// mount v2 and keep the controllers on v1, so each is looked up apart.
type cgroups struct{ cpu, cpuacct, memory cgroup }

// cgroup is the process's place in one hierarchy. The zero value is none.
type cgroup struct {
	v2   bool
	name string
	// directories are the process's own group and then each visible ancestor.
	directories []string
}

func findCgroups(files fs.FS) cgroups {
	membership, mounts := readText(files, "proc/self/cgroup"), readText(files, "proc/self/mountinfo")
	find := func(controller string) cgroup {
		if group := findCgroup(membership, mounts, controller); group.directories != nil {
			return group
		}
		return findCgroup(membership, mounts, "")
	}
	return cgroups{find("cpu"), find("cpuacct"), find("memory")}
}

// findCgroup looks for a v1 controller, or for v2 if controller is "".
func findCgroup(membership, mounts, controller string) cgroup {
	group := cgroup{v2: controller == ""}
	for line := range strings.Lines(membership) {
		// 4:cpu,cpuacct:/kubepods/pod1
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 && listed(fields[1], controller) {
			group.name = fields[2]
		}
	}
	// A group outside the process's cgroup namespace has no directory here.
	if group.name == "" || strings.HasPrefix(group.name, "/..") {
		return cgroup{}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	for line := range strings.Lines(mounts) {
		// 37 36 0:33 /root /mount/point rw shared:1 - cgroup source rw,cpu
		before, after, _ := strings.Cut(line, " - ")
		mount, kind := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(kind) < 2 {
			continue
		}
		if group.v2 && kind[0] != "cgroup2" || !group.v2 && (kind[0] != "cgroup" || !listed(kind[len(kind)-1], controller)) {
			continue
		}
		below, ok := strings.CutPrefix(group.name+"/", strings.TrimSuffix(unescape(mount[3]), "/")+"/")
		if !ok {
			continue
		}
		point := strings.TrimPrefix(unescape(mount[4]), "/")
		for below = path.Clean(below); below != "." && below != "/"; below = path.Dir(below) {
			group.directories = append(group.directories, path.Join(point, below))
		}
		group.directories = append(group.directories, point)
		return group
	}
	return cgroup{}
}

func listed(list, item string) bool { return slices.Contains(strings.Split(list, ","), item) }

// tightest returns the lowest limit below ceiling among the group and its
// ancestors, and how many levels up it is set. The limit is 0 if there is none.
func (g cgroup) tightest(ceiling float64, read func(directory string) admit.Reading) (limit float64, level int) {
	for i, directory := range g.directories {
		// Of equal limits the outer one is reached first, as siblings count against it too.
		if found := read(directory); found.Known && found.Value > 0 && found.Value < ceiling && (limit == 0 || found.Value <= limit) {
			limit, level = found.Value, i
		}
	}
	return limit, level
}
