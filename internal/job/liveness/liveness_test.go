package liveness

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/internal/job/wire"
)

type ending struct {
	rank    int
	role    Role
	message string
}

// testJob is a job within this process, on loopback, with four ranks to a host.
type testJob struct {
	channels  []*Channel
	directory Directory
	aborted   []sync.Once
	endings   chan ending
}

// newTestJob leaves the stopped ranks listening but not answering, as the kernel does.
func newTestJob(t *testing.T, ranks int, stopped ...int) *testJob {
	j := &testJob{aborted: make([]sync.Once, ranks), endings: make(chan ending, ranks)}
	var endpoints []wire.Endpoint
	for rank := range ranks {
		c, endpoint, err := Listen(fmt.Sprint("h", rank/4), true)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		j.channels, endpoints = append(j.channels, c), append(endpoints, endpoint)
	}
	j.directory = NewDirectory(endpoints)
	for rank, c := range j.channels {
		c.rank, c.directory = rank, j.directory
		c.hooks = Hooks{Status: func() Status { return Status{} }, OnAbort: func(cause error) { j.abort(rank, cause) }}
		if !slices.Contains(stopped, rank) {
			go wire.Serve(c.listener, c.answer)
		}
	}
	return j
}

func (j *testJob) abort(rank int, cause error) {
	j.aborted[rank].Do(func() {
		role, message := j.channels[rank].Abort(cause, func(cause error, answers []Answer) error {
			absent := map[int]State{}
			for rank, a := range answers {
				if a.State != Alive {
					absent[rank] = a.State
				}
			}
			return fmt.Errorf("%w %v", cause, absent)
		})
		j.endings <- ending{rank, role, message.Error()}
	})
}

func TestOneRankCoordinatesAndAllGetItsError(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup // they mostly wait, so they run at once however few cores there are
	defer cases.Wait()
	for name, c := range map[string]struct {
		ranks           int
		stopped, exited []int
		aborting        []int // nil is every rank that can
		want            string
	}{
		"all alive":                  {ranks: 128, want: "map[]"},
		"one aborts":                 {ranks: 16, aborting: []int{15}, stopped: []int{3}, exited: []int{7}, want: "map[3:1 7:2]"},
		"rank 0 stopped":             {ranks: 32, stopped: []int{0}, want: "map[0:1]"},
		"every candidate is stopped": {ranks: 16, stopped: []int{0, 1, 4, 8}, want: "map[0:1 1:1 4:1 8:1]"},
	} {
		cases.Add(1)
		run := func(t *testing.T) {
			j, absent := newTestJob(t, c.ranks, c.stopped...), slices.Concat(c.stopped, c.exited)
			for _, rank := range c.exited {
				j.channels[rank].Close()
			}
			for rank := range c.ranks {
				if !slices.Contains(absent, rank) && (c.aborting == nil || slices.Contains(c.aborting, rank)) {
					time.AfterFunc(j.channels[rank].Delay(), func() { j.abort(rank, errors.New("stuck")) })
				}
			}
			roles := map[Role]int{}
			for range c.ranks - len(absent) {
				e := <-j.endings
				roles[e.role]++
				if e.message != "stuck "+c.want {
					t.Errorf("rank %d has the error %q", e.rank, e.message)
				}
			}
			if roles[Coordinator] != 1 || roles[Isolated] != 0 {
				t.Errorf("ranks by role: %v", roles)
			}
		}
		go func() {
			defer cases.Done()
			t.Run(name, run)
		}()
	}
}

func TestOnlyTheJobsOwnRanksAreHeard(t *testing.T) {
	j := newTestJob(t, 2)
	ask := func(token string, callee int, r request) error {
		_, _, err := wire.Call[reply](t.Context(), j.directory.routes(1, 0), 0, Directory{Token: token}.token(callee), r)
		return err
	}
	if ask("another job's", 0, request{Kind: exit}) == nil || ask(j.directory.Token, 1, request{Kind: exit}) == nil {
		t.Error("rank 0 answered a call from another job, or for another rank")
	}
	if err := ask(j.directory.Token, 0, request{exit, Cause{1, "ours"}}); err != nil {
		t.Fatal(err)
	}
	if e := <-j.endings; e.message != "ours" {
		t.Errorf("rank 0 ended with %q", e.message)
	}
}

func TestAContinuedRankIgnoresCallsThatWereGivenUp(t *testing.T) {
	j := newTestJob(t, 2, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, _, err := j.channels[1].call(ctx, 0, request{Kind: alert}, 0); stateOf(err) != Unresponsive {
		t.Fatalf("a stopped rank gave %v", err)
	}
	accepted, err := j.channels[0].listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := wire.Answer(accepted, j.directory.token(0), new(request)); err == nil {
		t.Error("it took the request")
	}
}

func TestOnlyADeathCountsAsTheNextRankDying(t *testing.T) {
	t.Parallel()
	for _, dies := range []bool{true, false} {
		t.Run(fmt.Sprint("dies ", dies), func(t *testing.T) {
			t.Parallel()
			j, lost := newTestJob(t, 2, 0), false
			j.channels[0].hooks.OnNextDied = func() { lost = true }
			l, err := j.channels[0].dialNext()
			if err != nil {
				t.Fatal(err)
			}
			next := j.channels[1]
			<-next.previousJoined
			if dies {
				_ = next.keepAlives[0].Close()
			}
			next.Close()
			j.channels[0].watch(l)
			if lost != dies {
				t.Errorf("lost is %v", lost)
			}
		})
	}
}

func TestRoutesAreAddressesThatOnlyTheCalleeHas(t *testing.T) {
	endpoint := func(name, namespace, address string) wire.Endpoint {
		return wire.Endpoint{Host: wire.Host{Name: name, Namespace: namespace, Addresses: []netip.Addr{netip.MustParseAddr("172.17.0.1"), netip.MustParseAddr(address)}}, Port: 9}
	}
	directory := NewDirectory([]wire.Endpoint{endpoint("a", "1", "10.0.0.1"), endpoint("j", "2", "10.0.0.2"), endpoint("c", "1", "10.0.0.1")})
	if got := fmt.Sprint(directory.routes(0, 1), directory.routes(1, 2), directory.routes(0, 2)); got != "[10.0.0.2:9] [10.0.0.1:9] [127.0.0.1:9]" {
		t.Error(got)
	}
}

func TestCandidatesAreFewAndLeadToRank0(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts, perHost := rapid.IntRange(1, 1024).Draw(t, "hosts"), rapid.IntRange(1, 16).Draw(t, "perHost")
		cyclic := rapid.Bool().Draw(t, "cyclic")
		endpoints := make([]wire.Endpoint, hosts*perHost)
		for rank := range endpoints {
			endpoints[rank].Name = fmt.Sprint(rank / perHost)
			if cyclic {
				endpoints[rank].Name = fmt.Sprint(rank % hosts)
			}
		}
		rank := rapid.IntRange(0, len(endpoints)-1).Draw(t, "rank")
		candidates := NewDirectory(endpoints).candidatesBelow(rank)
		if len(candidates) > 20 || slices.Contains(candidates, 0) != (rank > 0) || slices.ContainsFunc(candidates, func(s int) bool { return s >= rank }) {
			t.Fatalf("candidates %v", candidates)
		}
	})
}
