package bootstrap

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// ErrAborted is what the ranks of an in-memory group get once one of them has called Abort.
var ErrAborted = errors.New("the job was aborted")

// InMemory returns a group's ranks, one for each hostname, for goroutines of one process to use.
func InMemory(hostnames ...string) []Group {
	m := newRendezvous(len(hostnames), &abort{done: make(chan struct{})})
	ranks := make([]Group, len(hostnames))
	for rank, hostname := range hostnames {
		ranks[rank] = &member{m, rank, hostname}
	}
	return ranks
}

// abort is shared by a group and all that are split from it.
type abort struct {
	once sync.Once
	done chan struct{}
}

// rendezvous is where the ranks of one group wait for each other.
type rendezvous struct {
	size  int
	abort *abort
	mu    sync.Mutex
	round *round
}

// round is one collective call.
type round struct {
	calls   []string
	values  []any
	arrived int
	done    chan struct{}
}

func newRendezvous(size int, a *abort) *rendezvous { return &rendezvous{size: size, abort: a} }

type member struct {
	*rendezvous
	rank     int
	hostname string
}

// allGather also finds ranks that are in different calls, which would hang or corrupt a real job.
func allGather[T any](m *member, call string, value T) ([]T, error) {
	m.mu.Lock()
	if m.round == nil {
		m.round = &round{calls: make([]string, m.size), values: make([]any, m.size), done: make(chan struct{})}
	}
	r := m.round
	r.calls[m.rank], r.values[m.rank] = call, value
	r.arrived++
	if r.arrived == m.size {
		m.round = nil
		close(r.done)
	}
	m.mu.Unlock()

	select {
	case <-r.done:
	case <-m.abort.done:
		return nil, ErrAborted
	}
	all := make([]T, m.size)
	for rank, other := range r.calls {
		if other != call {
			return nil, fmt.Errorf("rank %d called %s, and rank %d called %s", m.rank, call, rank, other)
		}
		all[rank], _ = r.values[rank].(T)
	}
	return all, nil
}

func (m *member) Rank() int        { return m.rank }
func (m *member) Size() int        { return m.size }
func (m *member) Hostname() string { return m.hostname }
func (m *member) Close() error     { return nil }

func (m *member) Abort(int) error {
	m.abort.once.Do(func() { close(m.abort.done) })
	return ErrAborted
}

func (m *member) Barrier() error {
	_, err := allGather(m, "Barrier", struct{}{})
	return err
}

func (m *member) Broadcast(data []byte) ([]byte, error) {
	all, err := allGather(m, "Broadcast", bytes.Clone(data))
	if err != nil {
		return nil, err
	}
	return bytes.Clone(all[0]), nil
}

func (m *member) Gather(data []byte) ([][]byte, error) {
	all, err := allGather(m, "Gather", bytes.Clone(data))
	if m.rank != 0 {
		return nil, err
	}
	return all, err
}

func (m *member) Max(values ...float64) ([]float64, error) {
	return m.reduce("Max", values, func(a, b float64) float64 { return max(a, b) })
}

func (m *member) Sum(values ...float64) ([]float64, error) {
	return m.reduce("Sum", values, func(a, b float64) float64 { return a + b })
}

func (m *member) reduce(call string, values []float64, op func(a, b float64) float64) ([]float64, error) {
	all, err := allGather(m, fmt.Sprintf("%s of %d values", call, len(values)), slices.Clone(values))
	if err != nil {
		return nil, err
	}
	reduced := slices.Clone(all[0])
	for _, each := range all[1:] {
		for i, value := range each {
			reduced[i] = op(reduced[i], value)
		}
	}
	return reduced, nil
}

func (m *member) Split(color, key int) (Group, error) { return m.split(fmt.Sprint(color), key) }
func (m *member) SplitByHost() (Group, error)         { return m.split(m.hostname, m.rank) }

// split has every rank offer a rendezvous. A new group uses that of its first rank.
func (m *member) split(color string, key int) (Group, error) {
	type choice struct {
		color     string
		key, rank int
	}
	choices, err := allGather(m, "Split", choice{color, key, m.rank})
	if err != nil {
		return nil, err
	}
	choices = slices.DeleteFunc(choices, func(c choice) bool { return c.color != color })
	slices.SortStableFunc(choices, func(a, b choice) int { return cmp.Compare(a.key, b.key) })
	offered, err := allGather(m, "Split", newRendezvous(len(choices), m.abort))
	if err != nil {
		return nil, err
	}
	rank := slices.IndexFunc(choices, func(c choice) bool { return c.rank == m.rank })
	return &member{offered[choices[0].rank], rank, m.hostname}, nil
}
