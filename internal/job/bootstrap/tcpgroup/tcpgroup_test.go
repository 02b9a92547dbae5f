package tcpgroup

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/internal/fault"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/wire"
)

// testRendezvous is a port on loopback that counts its connections.
type testRendezvous struct {
	net.Listener
	token    string
	accepted *atomic.Int64
}

func newRendezvous(t interface{ Fatal(...any) }) testRendezvous {
	listener, err := wire.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return testRendezvous{listener, rand.Text(), new(atomic.Int64)}
}

func (r testRendezvous) Accept() (net.Conn, error) {
	conn, err := r.Listener.Accept()
	if err == nil {
		r.accepted.Add(1)
	}
	return conn, err
}

func (r testRendezvous) Secret() string { return r.token }

func (r testRendezvous) Listen(context.Context) (net.Listener, string, error) {
	return r, r.token, nil
}

func (r testRendezvous) Find(context.Context) ([]string, string, error) {
	return []string{r.Addr().String()}, r.token, nil
}

func (r testRendezvous) config(rank, size int, host string) Config {
	return Config{Rank: rank, Size: size, Hostname: host, HostID: host, Rendezvous: r, Timeout: time.Minute}
}

func concurrently[T any](n int, work func(i int) T) []T {
	all := make([]T, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Add(1)
		go func() {
			defer wg.Done()
			all[i] = work(i)
		}()
	}
	wg.Wait()
	return all
}

// joinAll starts a rank on each of the hosts.
func (r testRendezvous) joinAll(t interface{ Fatal(...any) }, hosts []string) []*Group {
	groups := make([]*Group, len(hosts))
	errs := concurrently(len(hosts), func(rank int) (err error) {
		groups[rank], err = Join(r.config(rank, len(hosts), hosts[rank]))
		return err
	})
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return groups
}

func closeAll(t interface{ Fatal(...any) }, groups []*Group) {
	if err := errors.Join(concurrently(len(groups), func(rank int) error { return groups[rank].Close() })...); err != nil {
		t.Fatal(err)
	}
}

func TestEveryCallAgreesWithTheInMemoryGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 9).Draw(t, "hosts")
		numbers := rapid.SliceOfN(rapid.IntRange(0, 2), len(hosts), len(hosts))
		colors, keys := numbers.Draw(t, "colors"), numbers.Draw(t, "keys")
		program := func(world bootstrap.Group) (said string) {
			id := world.Rank()
			part, _ := world.Split(colors[id], keys[id])
			host, _ := world.SplitByHost()
			partOfHost, _ := host.Split(keys[id], -id)
			hostOfPart, _ := part.SplitByHost()
			for _, g := range []bootstrap.Group{world, part, host, partOfHost, hostOfPart} {
				own := bytes.Repeat([]byte{'a' + byte(id)}, id)
				first, err1 := g.Broadcast(own)
				all, err2 := g.Gather(own)
				highest, err3 := g.Max(float64(id), math.Inf(-1))
				sum, err4 := g.Sum(0.1 * float64(id))
				said += fmt.Sprintf("%d/%d %q %q %v %v %v\n", g.Rank(), g.Size(), first, all, highest, sum, errors.Join(err1, err2, err3, err4, g.Barrier()))
			}
			return said
		}
		r := newRendezvous(t)
		defer func() { _ = r.Close() }()
		overTCP, inMemory := r.joinAll(t, hosts), bootstrap.InMemory(hosts...)
		got := concurrently(len(hosts), func(rank int) string { return program(overTCP[rank]) })
		want := concurrently(len(hosts), func(rank int) string { return program(inMemory[rank]) })
		if !slices.Equal(got, want) {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
		closeAll(t, overTCP)
	})
}

func pretendHosts(hosts, perHost int) []string {
	names := make([]string, hosts*perHost)
	for rank := range names {
		names[rank] = fmt.Sprint("h", rank/perHost)
	}
	return names
}

func TestRank0HasAConnectionForEachHostAndStopsListening(t *testing.T) {
	r := newRendezvous(t)
	groups := r.joinAll(t, pretendHosts(6, 8))
	if n := r.accepted.Load(); n < 5 || n > 6 {
		t.Errorf("%d connections from 6 hosts", n)
	}
	if _, err := r.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the listener gives %v", err)
	}
	large := bytes.Repeat([]byte("x"), 2<<20) // more than a first message may be
	got := concurrently(len(groups), func(rank int) bool {
		pair, _ := groups[rank].Split(min(rank%47, 1), 0)
		if pair.Size() > 2 {
			return true
		}
		data, _ := pair.Broadcast(large)
		return bytes.Equal(data, large)
	})
	if slices.Contains(got, false) {
		t.Error("a large message did not arrive")
	}
	closeAll(t, groups)
}

// BenchmarkJoin is run by scripts/benchmark. The time includes a first barrier.
func BenchmarkJoin(b *testing.B) {
	for _, perHost := range []int{1, 8} {
		b.Run(fmt.Sprint(128*perHost, "ranks"), func(b *testing.B) {
			for b.Loop() {
				r := newRendezvous(b)
				groups := r.joinAll(b, pretendHosts(128, perHost))
				if err := errors.Join(concurrently(len(groups), func(rank int) error { return groups[rank].Barrier() })...); err != nil {
					b.Fatal(err)
				}
				b.StopTimer()
				b.ReportMetric(float64(len(groups[0].node.children)), "connections")
				closeAll(b, groups)
				b.StartTimer()
			}
		})
	}
}

func TestRanksInDifferentCallsGetAnError(t *testing.T) {
	groups := newRendezvous(t).joinAll(t, []string{"a", "b"})
	defer closeAll(t, groups)
	for _, err := range concurrently(2, func(rank int) error {
		_, err := groups[rank].Max(make([]float64, 1+rank)...)
		return err
	}) {
		if want := "rank 0 called Max of 1 values, and rank 1 called Max of 2 values"; fmt.Sprint(err) != want {
			t.Errorf("got %v", err)
		}
	}
}

func TestOneRankNamesThoseThatNeverJoined(t *testing.T) {
	for name, c := range map[string]struct {
		present []int
		first   int // the rank whose timeout passes first
		want    string
	}{
		"rank 0 times out":    {[]int{0, 1, 2, 3}, 0, `ranks 4-5 never joined \(4 of 6 did\)`},
		"another times out":   {[]int{0, 2, 3, 5}, 3, `ranks 1, 4 never joined`},
		"rank 0 is not there": {[]int{2, 3}, 3, `rank 0 never joined, or rank [23] on h1 cannot reach it`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, printed := newRendezvous(t), 0
			defer func() { _ = r.Close() }()
			for _, err := range concurrently(len(c.present), func(i int) error {
				config := r.config(c.present[i], 6, fmt.Sprint("h", c.present[i]/2))
				if config.Rank == c.first {
					config.Timeout = 2 * time.Second
				}
				_, err := Join(config)
				return err
			}) {
				var join JoinError
				if !errors.As(err, &join) || fault.CodeOf(err) != fault.Timeout || !regexp.MustCompile(c.want).MatchString(err.Error()) {
					t.Errorf("got %v", err)
				}
				if !join.Reported {
					printed++
				}
			}
			if printed != 1 {
				t.Errorf("%d ranks print the error", printed)
			}
		})
	}
}

// Each of these meets the job while it waits for its last rank.
func TestStraysAndWrongRanksDoNotHarmAJob(t *testing.T) {
	t.Parallel()
	r, groups, errs := newRendezvous(t), make([]*Group, 3), make(chan error)
	joinAs := func(rank int, host string) {
		var err error
		groups[rank], err = Join(r.config(rank, 3, host))
		errs <- err
	}
	go joinAs(0, "a")

	for _, text := range []string{"", "GET / HTTP/1.1\r\n\r\n" + strings.Repeat(" ", 40), strings.Repeat("\xff", 40), strings.Repeat("\x00", 40)} {
		stray, err := net.Dial("tcp", r.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = stray.Close() }()
		if _, err := stray.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
		if text != "" {
			_, _ = io.Copy(io.Discard, stray) // until rank 0 hangs up
		}
	}
	otherJob := r
	otherJob.token = rand.Text()
	foreign := otherJob.config(1, 3, "b")
	foreign.Timeout = time.Second
	if _, err := Join(foreign); err == nil || !strings.Contains(err.Error(), "another job's token") {
		t.Errorf("another job's rank got %v", err)
	}
	if _, err := Join(r.config(1, 4, "b")); err == nil || !strings.Contains(err.Error(), "it expects 4 ranks, and rank 0 on a expects 3") {
		t.Errorf("a rank of the wrong size got %v", err)
	}

	// Of two processes with one rank, the second is turned away.
	twins := make(chan *Group, 2)
	for _, host := range []string{"b", "c"} {
		go func() {
			g, err := Join(r.config(1, 3, host))
			twins <- g
			errs <- err
		}()
	}
	if err := <-errs; err == nil || !strings.Contains(err.Error(), "already has that rank") || <-twins != nil {
		t.Fatalf("a second rank 1 got %v", err)
	}
	go joinAs(2, "b")
	if err := errors.Join(<-errs, <-errs, <-errs); err != nil {
		t.Fatal(err)
	}
	groups[1] = <-twins
	closeAll(t, groups)
}

func TestALostConnectionAndAnAbortReachTheOtherRanks(t *testing.T) {
	groups := newRendezvous(t).joinAll(t, []string{"a", "b"})
	_ = groups[1].node.parent.conn.Close()
	if err := groups[0].Barrier(); fmt.Sprint(err) != "lost the connection to rank 1 on b" {
		t.Errorf("after a loss: %v", err)
	}

	groups = newRendezvous(t).joinAll(t, pretendHosts(2, 2))
	for rank, err := range concurrently(4, func(rank int) error {
		if rank == 3 {
			return groups[rank].Abort(int(fault.Timeout))
		}
		return groups[rank].Barrier()
	})[:3] {
		if fault.CodeOf(err) != fault.Timeout || err.Error() != "rank 3 on h1 aborted the job" {
			t.Errorf("rank %d after an abort: %v", rank, err)
		}
	}
}
