package capture

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/perfwatch"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// A loop that polls and sleeps is nearly always found asleep. So after a look that finds
// a thread in a short sleep, the kernel is asked for a sample of its next poll.

const (
	// longestSleep is the longest that is taken for a pause between polls.
	longestSleep = 2 * time.Second
	// searchTime is shared among the functions, beyond a sleep for each. It is less than
	// the time between two looks.
	searchTime = 210 * time.Millisecond
	// atOnce is the number of a thread's debug registers.
	atOnce = 4
	// sampleLife is how long a sample stands for a thread that stays in the same sleep.
	sampleLife = 2*longestSleep + time.Second
	// mostSleepers bounds the threads of a rank that are sampled.
	mostSleepers = 4
)

// pollSearch looks for the poll in the loop around one sleep.
type pollSearch struct {
	// site is the return addresses on the sleeping stack.
	site []uint64
	// sleep is the longest that was seen there.
	sleep time.Duration
	// likely is set if something suggests a poll. Only then does a diagnosis wait for the search.
	likely bool
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// tried is set once every function has been watched for.
	tried    bool
	sample   *perfwatch.Sample
	function uint64
	taken    time.Time
}

// pollSearches has a rank's searches by thread.
type pollSearches map[int]*pollSearch

func siteOf(t *attach.Thread) (site []uint64) {
	for _, f := range t.Frames[min(1, len(t.Frames)):] { // a stop may move the innermost
		site = append(site, f.PC)
	}
	return site
}

// useLastPoll replaces the stack of a sleeping thread with that of its last poll, and
// reports whether there is one.
func (r *Rank) useLastPoll(v *attach.View, t *attach.Thread, s *commlib.Stack) bool {
	search := r.searches[t.ID]
	if search == nil || !slices.Equal(search.site, siteOf(t)) {
		return false
	}
	search.mu.Lock()
	defer search.mu.Unlock()
	if search.sample == nil || time.Since(search.taken) > sampleLife {
		return false
	}
	then := *t
	r.Process.Rewind(&then, search.sample.Registers, search.sample.Stack, v.Memory)
	stack := classify(r.libraries, "", then.Frames)
	if !commlib.ClassOf(stack.Call).Polls() {
		return false
	}
	*t, *s = then, stack
	return true
}

// sleeper is a thread of the program in a short sleep, as a look found it.
type sleeper struct {
	id   int
	site []uint64
	left time.Duration
	// callers are the program's modules on its stack.
	callers []commlib.Module
	// namesPoll is set if its innermost Python functions mention one.
	namesPoll bool
}

var pollName = regexp.MustCompile(`(?i)(^|_)(test(all|any|some)?|im?probe|get_status|parrived)$`)

func (r *Rank) sleeperOf(v *attach.View, t *attach.Thread, s *commlib.Stack) (found sleeper, ok bool) {
	found = sleeper{id: t.ID, left: t.SleepLeft(v.Memory)}
	if found.left == 0 || found.left > longestSleep || s.Call != "" {
		return found, false
	}
	for _, f := range s.Frames {
		if f.Origin == snapshot.OriginProgram && f.Module() != nil {
			found.callers = append(found.callers, f.Module())
		}
	}
	const functions = 3
	found.site, found.namesPoll = siteOf(t), slices.ContainsFunc(r.Process.ScriptNames(t, v.Memory, functions), pollName.MatchString)
	return found, len(found.callers) > 0 || len(t.Script) > 0
}

// searchForPolls starts a search in each of the sleepers that has none under way, and
// ends those in other threads.
func (r *Rank) searchForPolls(sleepers []sleeper, q *snapshot.Queues) {
	expecting := len(q.Sends)+len(q.Receives)+len(q.Unexpected)+len(q.Collectives) > 0
	previous := r.searches
	r.searches = pollSearches{}
	for _, s := range sleepers[:min(len(sleepers), mostSleepers)] {
		search := previous[s.id]
		if search != nil && slices.Equal(search.site, s.site) {
			delete(previous, s.id)
		} else {
			previous.end(s.id)
			search = &pollSearch{site: s.site}
		}
		if functions, named := r.libraries.Polls(s.callers); len(functions) > 0 && !r.watchpoints.lent {
			r.searches[s.id], search.likely = search, named || s.namesPoll || expecting
			search.start(s, functions)
		}
	}
	previous.endAll()
}

func (s pollSearches) end(thread int) {
	if search := s[thread]; search != nil && search.done != nil {
		search.cancel()
		<-search.done
	}
	delete(s, thread)
}

func (s pollSearches) endAll() {
	for thread := range s {
		s.end(thread)
	}
}

// pending reports whether a thread may yet turn out to poll.
func (s pollSearches) pending(thread int) bool {
	search := s[thread]
	if search == nil {
		return false
	}
	search.mu.Lock()
	defer search.mu.Unlock()
	return search.likely && !search.tried
}

func (s *pollSearch) start(thread sleeper, functions []uint64) {
	if s.done != nil {
		select {
		case <-s.done:
		default:
			return
		}
	}
	if thread.left > 2*s.sleep { // the last search was too short to tell
		s.tried = s.sample != nil
	}
	s.sleep = max(s.sleep, thread.left)
	if i := slices.Index(functions, s.function); i > 0 {
		functions[0], functions[i] = functions[i], functions[0]
	}
	ctx, cancel := context.WithCancel(context.Background())
	done, sleep := make(chan struct{}), s.sleep
	s.cancel, s.done = cancel, done
	go func() {
		defer close(done)
		defer cancel()
		var sample *perfwatch.Sample
		var function uint64
		dwell := sleep + searchTime/time.Duration((len(functions)+atOnce-1)/atOnce)
		for len(functions) > 0 && sample == nil && ctx.Err() == nil {
			sample, function, functions = watchFor(ctx, thread.id, functions, dwell)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tried, s.sample, s.function, s.taken = true, sample, function, time.Now()
	}()
}

// watchFor watches as many of the functions as the thread has free debug registers,
// and returns the rest.
func watchFor(ctx context.Context, thread int, functions []uint64, dwell time.Duration) (sample *perfwatch.Sample, function uint64, rest []uint64) {
	const step = 10 * time.Millisecond
	var samplers []*perfwatch.Sampler
	for _, addr := range functions {
		sampler, err := perfwatch.NewSampler(thread, addr)
		if err != nil {
			break
		}
		defer sampler.Close()
		samplers = append(samplers, sampler)
	}
	if len(samplers) == 0 {
		return nil, 0, nil
	}
	for until := time.Now().Add(dwell); time.Now().Before(until) && ctx.Err() == nil; {
		time.Sleep(step)
		for i, sampler := range samplers {
			if sample := sampler.Sample(); sample != nil {
				return sample, functions[i], nil
			}
		}
	}
	return nil, 0, functions[len(samplers):]
}
