package budget

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Limit is the memory that the whole process may use.
type Limit struct {
	Bytes int64
	// From says where the figure came from, for the log.
	From string
}

const (
	defaultLimit = 1 << 30
	// unlimited is below the figures by which cgroup v1 and the Go runtime say that there is no limit.
	unlimited = 1 << 60
	// ownBytes allows for the program, the runtime, a large vocabulary and the cache of grammars.
	ownBytes = 96 << 20

	fromRuntime = "GOMEMLIMIT"
)

// FindLimit returns the lower of the container's limit and the runtime's, or 1 GiB if there is neither. root is the file system.
// A container that is shared with the engine is mostly the engine's, so its limit can only lower that default.
func FindLimit(root fs.FS, runtimeLimit int64, shared bool) Limit {
	container := containerLimit(root)
	switch {
	case runtimeLimit < unlimited && runtimeLimit <= container:
		return Limit{runtimeLimit, fromRuntime}
	case container < unlimited && (!shared || container < defaultLimit):
		return Limit{container, "cgroup"}
	}
	return Limit{defaultLimit, "default"}
}

// ForRequests returns the size of the budget. The rest is for gasket itself, its cache of prompts, and garbage.
func (l Limit) ForRequests(cacheBytes int64) int64 {
	return max(l.Bytes/8, (l.Bytes-ownBytes-cacheBytes)/4*3)
}

// ForRuntime returns the soft limit at which garbage must be collected. The runtime overshoots it, and does not count the program.
func (l Limit) ForRuntime() int64 {
	if l.From == fromRuntime {
		return l.Bytes
	}
	return l.Bytes / 8 * 7
}

// containerLimit returns the lowest limit of the process's control group and of those above it.
func containerLimit(root fs.FS) int64 {
	lowest := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // only Linux has these
	mounts, _ := fs.ReadFile(root, "proc/self/mountinfo")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		kind, file := "cgroup2", "memory.max"
		if hasMemory(fields[1]) {
			kind, file = "cgroup", "memory.limit_in_bytes"
		} else if fields[1] != "" {
			continue
		}
		for _, folder := range groupFolders(string(mounts), kind, fields[2]) {
			text, _ := fs.ReadFile(root, path.Join(".", folder, file)) // the root group has no such file
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit > 0 {
				lowest = min(lowest, limit)
			}
		}
	}
	return lowest
}

func hasMemory(controllers string) bool {
	return slices.Contains(strings.Split(controllers, ","), "memory")
}

// groupFolders returns the folders of a group and of its ancestors, as far as a file system of that kind shows them.
func groupFolders(mounts, kind, group string) (folders []string) {
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 || system[0] != kind || kind == "cgroup" && !hasMemory(system[2]) {
			continue
		}
		// A container often has its own group mounted as the top.
		below, shown := strings.CutPrefix(group+"/", strings.TrimSuffix(mount[3], "/")+"/")
		if !shown {
			continue
		}
		for below = path.Clean("/" + below); below != "/"; below = path.Dir(below) {
			folders = append(folders, path.Join(mount[4], below))
		}
		folders = append(folders, mount[4])
	}
	return folders
}
