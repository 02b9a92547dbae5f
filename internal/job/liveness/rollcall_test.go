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
)

type ending struct {
	rank    int
	role    Role
	verdict string
}

// bed is a job within this process, on loopback, with four ranks to a host.
type bed struct {
	channels []*Channel
	book     Book
	raised   []sync.Once
	endings  chan ending
}

// newBed leaves the stopped ranks listening but deaf, as the kernel does.
func newBed(t *testing.T, ranks int, stopped ...int) *bed {
	b := &bed{raised: make([]sync.Once, ranks), endings: make(chan ending, ranks)}
	var seats []Seat
	for rank := range ranks {
		c, seat, err := Listen(fmt.Sprint("h", rank/4), true)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		b.channels, seats = append(b.channels, c), append(seats, seat)
	}
	b.book = NewBook(seats)
	for rank, c := range b.channels {
		c.rank, c.book = rank, b.book
		c.hooks = Hooks{Status: func() Status { return Status{} }, Alarm: func(cause error) { b.raise(rank, cause) }}
		if !slices.Contains(stopped, rank) {
			go c.serve()
		}
	}
	return b
}

func (b *bed) raise(rank int, cause error) {
	b.raised[rank].Do(func() {
		role, verdict := b.channels[rank].Raise(cause, func(cause error, roll []Answer) error {
			absent := map[int]Presence{}
			for rank, a := range roll {
				if a.Presence != Present {
					absent[rank] = a.Presence
				}
			}
			return fmt.Errorf("%w %v", cause, absent)
		})
		b.endings <- ending{rank, role, verdict.Error()}
	})
}

func TestOneRankSpeaksAndAllLearnTheVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		ranks         int
		stopped, gone []int
		raisers       []int // nil is every rank that can
		want          string
	}{
		"all alive":               {ranks: 128, want: "map[]"},
		"one raises":              {ranks: 16, raisers: []int{15}, stopped: []int{3}, gone: []int{7}, want: "map[3:1 7:2]"},
		"rank 0 stopped":          {ranks: 32, stopped: []int{0}, want: "map[0:1]"},
		"every deputy is stopped": {ranks: 16, stopped: []int{0, 1, 4, 8}, want: "map[0:1 1:1 4:1 8:1]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, absent := newBed(t, c.ranks, c.stopped...), slices.Concat(c.stopped, c.gone)
			for _, rank := range c.gone {
				b.channels[rank].Close()
			}
			for rank := range c.ranks {
				if !slices.Contains(absent, rank) && (c.raisers == nil || slices.Contains(c.raisers, rank)) {
					time.AfterFunc(b.channels[rank].Delay(), func() { b.raise(rank, errors.New("stuck")) })
				}
			}
			roles := map[Role]int{}
			for range c.ranks - len(absent) {
				e := <-b.endings
				if roles[e.role]++; e.verdict != "stuck "+c.want {
					t.Errorf("rank %d has the verdict %q", e.rank, e.verdict)
				}
			}
			if roles[Speaker] != 1 || roles[Orphan] != 0 {
				t.Errorf("ranks by role: %v", roles)
			}
		})
	}
}

func TestOnlyTheJobsOwnRanksAreHeard(t *testing.T) {
	b := newBed(t, 2)
	ask := func(token string, callee int, r request) error {
		_, err := (&line{token: token, callee: callee}).ask(t.Context(), b.book.routes(1, 0)[0], r)
		return err
	}
	if ask("another job's", 0, request{Kind: dismissal}) == nil || ask(b.book.Token, 1, request{Kind: dismissal}) == nil {
		t.Error("rank 0 answered a call from another job, or for another rank")
	}
	if err := ask(b.book.Token, 0, request{dismissal, Cause{1, "ours"}}); err != nil {
		t.Fatal(err)
	}
	if e := <-b.endings; e.verdict != "ours" {
		t.Errorf("rank 0 ended with %q", e.verdict)
	}
}

func TestAContinuedRankIgnoresCallsThatWereGivenUp(t *testing.T) {
	b := newBed(t, 2, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := b.channels[1].call(ctx, 0, request{Kind: alarm}, 0); presence(err) != Silent {
		t.Fatalf("a stopped rank gave %v", err)
	}
	conn, err := b.channels[0].listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if r, err := (&line{Conn: conn, token: b.book.Token}).hear(); err == nil {
		t.Errorf("it heard %+v", r)
	}
}

func TestOnlyADeathBreaksTheTether(t *testing.T) {
	for _, dies := range []bool{true, false} {
		t.Run(fmt.Sprint("dies ", dies), func(t *testing.T) {
			t.Parallel()
			b, lost := newBed(t, 2, 0), false
			b.channels[0].hooks.Lost = func() { lost = true }
			l, err := b.channels[0].tie(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			next := b.channels[1]
			if <-next.tethered; dies {
				_ = next.holders[0].Close()
			}
			next.Close()
			if b.channels[0].watch(l); lost != dies {
				t.Errorf("lost is %v", lost)
			}
		})
	}
}

func TestRoutesAreAddressesThatOnlyTheCalleeHas(t *testing.T) {
	seat := func(name, stack, address string) Seat {
		return Seat{Machine{name, stack, []netip.Addr{netip.MustParseAddr("172.17.0.1"), netip.MustParseAddr(address)}}, 9}
	}
	book := NewBook([]Seat{seat("a", "1", "10.0.0.1"), seat("b", "2", "10.0.0.2"), seat("c", "1", "10.0.0.1")})
	if got := fmt.Sprint(book.routes(0, 1), book.routes(1, 2), book.routes(0, 2)); got != "[10.0.0.2:9] [10.0.0.1:9] [127.0.0.1:9]" {
		t.Error(got)
	}
}

func TestSeniorsAreFewAndLeadToRank0(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts, perHost := rapid.IntRange(1, 1024).Draw(t, "hosts"), rapid.IntRange(1, 16).Draw(t, "perHost")
		cyclic := rapid.Bool().Draw(t, "cyclic")
		seats := make([]Seat, hosts*perHost)
		for rank := range seats {
			if seats[rank].Name = fmt.Sprint(rank / perHost); cyclic {
				seats[rank].Name = fmt.Sprint(rank % hosts)
			}
		}
		rank := rapid.IntRange(0, len(seats)-1).Draw(t, "rank")
		seniors := NewBook(seats).seniors(rank)
		if len(seniors) > 20 || slices.Contains(seniors, 0) != (rank > 0) || slices.ContainsFunc(seniors, func(s int) bool { return s >= rank }) {
			t.Fatalf("seniors %v", seniors)
		}
	})
}
