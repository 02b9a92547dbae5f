package tcpgroup

import (
	"errors"
	"fmt"
	"sync"

	"gocomm/internal/fault"
	"gocomm/internal/job/wire"
)

// maxEvents is more than a host's ranks have under way. So a leader always reads, even while it is
// blocked in writing, and two nodes never wait for each other.
const maxEvents = 1024

var errClosed = errors.New("the control plane is closed")

type kind int

const (
	// These travel up the tree.
	join kind = iota + 1
	leave
	timeout
	call
	// These travel down.
	reject
	start
	fail
	result
	// This travels both ways.
	abort
	// These are a node's notes to itself.
	connected
	disconnected
)

// member is a process that wants to be a rank of a job of some size.
type member struct {
	Rank, Size int
	Hostname   string
}

func (m member) String() string { return fmt.Sprintf("rank %d on %s", m.Rank, m.Hostname) }

// message has the fields that its kind needs.
type message struct {
	Kind   kind
	Member member `json:",omitzero"`
	Ranks  []int  `json:",omitempty"`
	Code   int    `json:",omitempty"`
	Error  string `json:",omitempty"`

	Group uint64 `json:",omitempty"`
	Size  int    `json:",omitempty"`
	Local int    `json:",omitempty"`
	Parts []part `json:",omitempty"`

	ForAll  []byte         `json:",omitempty"`
	ForRank map[int][]byte `json:",omitempty"`
	Last    bool           `json:",omitempty"`
}

// link leads to a neighbor in the tree, or with no connection to a caller in this process.
type link struct {
	conn     *wire.Conn
	peer     member
	toParent bool
	reply    chan *message
}

// send closes a connection that fails, and its reader then reports the loss.
func (l *link) send(m *message) {
	if l.conn == nil {
		l.reply <- m
	} else if l.conn.Send(m) != nil {
		_ = l.conn.Close()
	}
}

type event struct {
	from *link
	*message
}

// node is a rank's place in the tree. One goroutine at a time owns it, and the others post events.
type node struct {
	Config
	events chan event
	// failed is closed, after err is set, once calls can no longer finish.
	failed   chan struct{}
	err      error
	failOnce sync.Once

	// follower means that parent is the host's leader, not rank 0.
	follower bool
	parent   *link
	children map[*link]bool
	// members are the ranks at and below this node.
	members map[int]joined
	rounds  map[uint64]*round

	aborted, closed bool
}

// joined has no link for the node's own rank.
type joined struct {
	member
	via *link
}

// round is a group's collective call, from its first part to its result.
type round struct {
	parts []part
	ranks map[*link][]int
}

func newNode(config Config) *node {
	n := &node{
		Config: config, events: make(chan event, maxEvents), failed: make(chan struct{}),
		children: map[*link]bool{}, rounds: map[uint64]*round{},
	}
	n.members = map[int]joined{n.Rank: {member: n.self()}}
	return n
}

func (n *node) self() member { return member{n.Rank, n.Size, n.Hostname} }

func (n *node) post(from *link, m *message) {
	select {
	case n.events <- event{from, m}:
	case <-n.failed:
	}
}

// read posts a link's messages until the link or the node ends.
func (n *node) read(l *link) {
	for {
		m := new(message)
		if l.conn.Receive(m) != nil {
			n.post(l, &message{Kind: disconnected})
			return
		}
		n.post(l, m)
	}
}

// submit returns the reply to a message of this process.
func (n *node) submit(m *message) (*message, error) {
	caller := &link{reply: make(chan *message, 1)}
	n.post(caller, m)
	select {
	case reply := <-caller.reply:
		return reply, nil
	case <-n.failed:
	}
	select {
	case reply := <-caller.reply: // Close gets its reply just before the node ends
		return reply, nil
	default:
		return nil, n.err
	}
}

// route serves the collective calls, until the last.
func (n *node) route() {
	for !n.closed {
		var e event
		select {
		case e = <-n.events:
		case <-n.failed:
			n.close(n.err)
			return
		}
		if e.from.conn != nil && e.from != n.parent && !n.children[e.from] {
			_ = e.from.conn.Close() // it came too late to join
			continue
		}
		switch e.Kind {
		case call:
			n.collect(e)
		case result:
			n.deliver(e.message)
		case abort:
			n.spreadAbort(e)
		case disconnected, leave:
			if n.aborted { // every rank is exiting
				continue
			}
			lost := e.from.peer
			if e.Kind == leave {
				lost = e.Member
			}
			go n.end(n.OnLost, fmt.Errorf("lost the connection to %s", lost))
		}
	}
}

func (n *node) collect(e event) {
	r := n.rounds[e.Group]
	if r == nil {
		r = &round{ranks: map[*link][]int{}}
		n.rounds[e.Group] = r
	}
	for _, p := range e.Parts {
		if p.Leader == noLeader && !n.follower {
			p.Leader = n.Rank
		}
		r.parts = append(r.parts, p)
		r.ranks[e.from] = append(r.ranks[e.from], p.Rank)
	}
	expected := e.Local
	if e.Group == 0 || n.follower {
		expected = len(n.members)
	}
	switch {
	case len(r.parts) == e.Size && e.Size > 0:
		combined := combine(r.parts)
		combined.Kind, combined.Group = result, e.Group
		n.deliver(&combined)
	case len(r.parts) == expected && n.parent != nil:
		n.parent.send(&message{Kind: call, Group: e.Group, Size: e.Size, Local: e.Local, Parts: r.parts})
	}
}

// deliver serves this process last, since it may exit as soon as it has its result.
func (n *node) deliver(m *message) {
	r := n.rounds[m.Group]
	if r == nil {
		return
	}
	delete(n.rounds, m.Group)
	for _, remote := range []bool{true, false} {
		for l, ranks := range r.ranks {
			if (l.conn != nil) == remote {
				l.send(m.only(ranks))
			}
		}
	}
	if m.Last {
		n.close(errClosed)
	}
}

// only returns a result without what is meant for other ranks.
func (m message) only(ranks []int) *message {
	all := m.ForRank
	m.ForRank = map[int][]byte{}
	for _, rank := range ranks {
		if data, found := all[rank]; found {
			m.ForRank[rank] = data
		}
	}
	return &m
}

func (n *node) spreadAbort(e event) {
	n.aborted = true
	for _, l := range n.links() {
		if l != e.from {
			l.send(e.message)
		}
	}
	if e.from.conn == nil {
		e.from.send(e.message)
		return
	}
	go n.end(n.OnAbort, fault.Code(e.Code).Errorf("%s aborted the job", e.Member))
}

// end keeps the calls waiting while the hook runs, as they would under MPI. A job's hook never returns.
func (n *node) end(hook func(error), err error) {
	if hook != nil {
		hook(err)
	}
	n.fail(err)
}

func (n *node) fail(err error) {
	n.failOnce.Do(func() {
		n.err = err
		close(n.failed)
	})
}

func (n *node) links() (all []*link) {
	if n.parent != nil {
		all = append(all, n.parent)
	}
	for l := range n.children {
		all = append(all, l)
	}
	return all
}

func (n *node) close(err error) {
	n.closed = true
	n.fail(err)
	for _, l := range n.links() {
		_ = l.conn.Close()
	}
}
