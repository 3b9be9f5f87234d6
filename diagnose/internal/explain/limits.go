package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words the limits that ranks have reached.

const onEveryNode = " A `ulimit` must hold in the ranks: set it in the job script, and see that the launcher passes it on to other nodes."

// limitWords returns what can follow "It" about a rank at a limit, and the cure.
func limitWords(l snapshot.Limit) (clause, advice string) {
	count := func(n uint64) string { return wording.Number(int64(n)) }
	memory := func(what, flag string) string {
		verb := "has used up its " + what
		if l.Refused {
			verb = "was refused memory under its limit on " + what
		}
		return fmt.Sprintf("%s: `ulimit %s` allows %s, and it uses %s", verb, flag, wording.Memory(l.Max), wording.Memory(l.Used))
	}
	switch l.Kind {
	case snapshot.ReasonOpenFiles:
		clause = fmt.Sprintf("has too many open files: %s, and `ulimit -n` allows %s", count(l.Used), count(l.Max))
		if strings.HasPrefix(l.File, "/") {
			return clause, "Close the files that it no longer needs, or raise `ulimit -n`." + onEveryNode
		}
		return clause, "Raise `ulimit -n`." + onEveryNode
	case snapshot.ReasonAddressSpace:
		return memory("address space", "-v"), "Raise `ulimit -v`, or the scheduler's limit on virtual memory, or give each rank less to hold."
	case snapshot.ReasonDataSize:
		return memory("data size", "-d"), "Raise `ulimit -d`, or give each rank less to hold."
	case snapshot.ReasonLockedMemory:
		return memory("locked memory", "-l"), "Set `ulimit -l unlimited`. If that is refused, the administrator must raise memlock, for the scheduler's daemons too."
	case snapshot.ReasonMappings:
		return fmt.Sprintf("has too many memory mappings: %s, and vm.max_map_count allows %s", count(l.Used), count(l.Max)),
			"Look for mappings that are never released, or have the administrator raise vm.max_map_count."
	case snapshot.ReasonProcesses:
		return "cannot start more threads or processes: `ulimit -u` allows its user " + count(l.Max) + " on the node", fewerThreads + ", or raise `ulimit -u`."
	case snapshot.ReasonTasks:
		return "cannot start more threads or processes: its cgroup's pids.max allows " + count(l.Max), fewerThreads + ", or have pids.max raised, as by systemd's TasksMax or docker's --pids-limit."
	case snapshot.ReasonMemory:
		return fmt.Sprintf("is short of memory: its cgroup uses %s of a limit of %s", wording.Memory(l.Used), wording.Memory(l.Max)), needMemory
	case snapshot.ReasonFileSize:
		return "has made a file too large: `ulimit -f` allows " + wording.Memory(l.Max), "Raise `ulimit -f`."
	case snapshot.ReasonCPUTime:
		return "has used up its processor time: `ulimit -t` sets a limit", "Raise `ulimit -t`. Login nodes often have such a limit."
	case snapshot.ReasonQuota:
		return "has exceeded a disk quota" + wording.Around(", and writes ", l.File, ""), "Remove files or write elsewhere. `quota` or `lfs quota` shows the limit, which may be on the number of files."
	case snapshot.ReasonInodes:
		return fmt.Sprintf("cannot make files in %s: the file system has used all its %s inodes", l.Path, count(l.Max)), "Remove files there; `df -i` shows how many are left."
	case snapshot.ReasonShmFull:
		return noSpace(l, "/dev/shm"), "Remove what earlier jobs have left in /dev/shm, or enlarge it, as by docker's --shm-size."
	case snapshot.ReasonTempFull:
		return noSpace(l, "the temporary folder "+l.Path), "Free space there, or set TMPDIR to a folder that has room."
	case snapshot.ReasonDiskFull:
		if l.Path == "" {
			return `has met the error "No space left on device"`, "See with `df` which of its folders lacks room."
		}
		return noSpace(l, "the disk that holds "+l.Path), "Free space there, or write elsewhere."
	}
	return "has reached the limit " + string(l.Kind), "" // of a later release
}

const (
	fewerThreads = "Start fewer threads (OMP_NUM_THREADS, OPENBLAS_NUM_THREADS)"
	needMemory   = "Ask for more memory (Slurm's --mem) or fewer ranks per node, or look for a leak."
)

func noSpace(l snapshot.Limit, where string) string {
	if l.Used < l.Max-l.Max/50 {
		return fmt.Sprintf("probably lacks room in %s, which has only %s free of %s", where, wording.Memory(l.Max-l.Used), wording.Memory(l.Max))
	}
	return fmt.Sprintf("has no space left%s: %s is full, at %s", wording.Around(" for ", l.File, ""), where, wording.Memory(l.Max))
}

// limitsWords is limitWords for limits of which one or all are to blame.
func limitsWords(subject string, limits []snapshot.Limit) (sentences, advice string) {
	const most = 3
	for i, l := range limits[:min(len(limits), most)] {
		clause, cure := limitWords(l)
		if i > 0 {
			subject = "It also"
		}
		sentences, advice = sentences+" "+subject+" "+clause+".", advice+" "+cure
	}
	return sentences, strings.TrimSpace(advice)
}

// limitDetails says what the open files are, and names the limits that are not among those told of.
func limitDetails(all, told []snapshot.Limit) (lines []string) {
	for _, l := range all {
		if !slices.Contains(told, l) {
			clause, _ := limitWords(l)
			lines = append(lines, "perhaps unrelated: it "+clause)
		} else if l.Kind == snapshot.ReasonOpenFiles && l.Count > 0 {
			lines = append(lines, wording.Number(int64(l.Count))+" of the open files are "+sortOfFile(l.File))
		}
	}
	return lines
}

func sortOfFile(sort string) string {
	switch {
	case strings.HasSuffix(sort, "/"):
		return "in " + sort
	case sort == "socket" || sort == "pipe":
		return sort + "s"
	}
	return sort
}

func (x *Explainer) atLimit() snapshot.RankSet {
	return x.Where(func(r *proof.Class) bool { return r.AtLimit })
}

// addLimit names the limit that the culprits of a stall have reached, if it can be why they do not go on.
func (x *Explainer) addLimit(f *snapshot.Finding, c Cause) {
	ranks := x.atLimit().Intersect(c.Culprits)
	if ranks.IsZero() || !mayBeTheMachines(c.Kind) {
		return
	}
	r := x.Rank(ranks.Min())
	// A folder that is full is nothing to a rank that does not write there.
	limits := slices.DeleteFunc(slices.Clone(detect.Likeliest(r.Limits)), func(l snapshot.Limit) bool { return !l.Refused && l.Path != "" && l.File == "" })
	if len(limits) == 0 {
		return
	}
	sentences, advice := limitsWords(fmt.Sprintf("Rank %d", ranks.Min()), limits)
	f.Reason, f.Summary, f.Advice = limits[0].Kind, f.Summary+sentences, advice
	if len(f.Evidence) > 0 {
		f.Evidence[0].Details = append(f.Evidence[0].Details, limitDetails(limits, limits)...)
	}
	x.limitsTold = x.limitsTold.Union(snapshot.NewRankSet(ranks.Min()))
}

// mayBeTheMachines reports whether a node or a limit can cause a kind of finding in a correct program.
func mayBeTheMachines(kind snapshot.Kind) bool {
	return slices.Contains([]snapshot.Kind{snapshot.Straggler, snapshot.Blocked, snapshot.StuckInInit, snapshot.StalledTransfer,
		snapshot.MissingParticipant, snapshot.UnseenPeer, snapshot.Unreachable, snapshot.Crash}, kind)
}

// LimitsReached warns of the limits that no finding has named. Ranks that still run count only if the job stands still.
func (x *Explainer) LimitsReached(still bool) (warnings []snapshot.Finding) {
	var kinds []snapshot.Reason
	byKind := map[snapshot.Reason][]int{}
	for rank := range x.atLimit().Minus(x.limitsTold).All() {
		if r := x.Rank(rank); still || r.State == snapshot.StateExited {
			kind := detect.Likeliest(r.Limits)[0].Kind
			if byKind[kind] = append(byKind[kind], rank); len(byKind[kind]) == 1 {
				kinds = append(kinds, kind)
			}
		}
	}
	for _, kind := range kinds {
		ranks := snapshot.NewRankSet(byKind[kind]...)
		r := x.Rank(ranks.Min())
		f, limits := x.finding(snapshot.LimitReached, ranks), detect.Likeliest(r.Limits)
		sentences, advice := limitsWords(fmt.Sprintf("Rank %d%s", ranks.Min(), wording.Around(" on ", r.Host, "")), limits)
		f.Reason, f.Summary, f.Advice = kind, strings.TrimSpace(sentences), advice
		if rest := ranks.Minus(snapshot.NewRankSet(ranks.Min())); !rest.IsZero() {
			f.Summary += " " + wording.Subject(rest, "is", "are") + " at that limit too."
		}
		f.Evidence = x.evidence(snapshot.NewRankSet(ranks.Min()), func(int) []string { return limitDetails(limits, limits) })
		warnings = append(warnings, f)
	}
	return warnings
}
