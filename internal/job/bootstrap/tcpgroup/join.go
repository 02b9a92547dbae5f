package tcpgroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job/deadline"
	"gocomm/internal/job/wire"
	"gocomm/internal/words"
)

// Rendezvous is how the ranks find rank 0.
type Rendezvous interface {
	// Secret is known to all ranks from the start, and differs between the jobs on a host.
	Secret() string
	// Listen is called on rank 0. It returns the token that callers need.
	Listen(ctx context.Context) (listener net.Listener, token string, err error)
	// Find is called on each host's leader, before every attempt to connect.
	Find(ctx context.Context) (addresses []string, token string, err error)
}

// Config describes a rank.
type Config struct {
	Rank, Size int
	Hostname   string
	// HostID is the same for the ranks of one host, and only for them.
	HostID     string
	Rendezvous Rendezvous
	// Timeout bounds Join. 0 is none.
	Timeout time.Duration
	// OnLost and OnAbort are called on another goroutine when a neighbor's connection breaks, and when
	// another rank has called Abort. Once one of them returns, every call fails with its error.
	OnLost, OnAbort func(error)
}

// JoinError is the error of Join.
type JoinError struct {
	error
	// Reported means that another rank got this error first, and prints it.
	Reported bool
}

func (e JoinError) Unwrap() error { return e.error }

// errRetry means that the parent left before the job started.
var errRetry = errors.New("try again")

// Join returns the group of all ranks once all have joined. It has stopped listening by then.
func Join(config Config) (*Group, error) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline.After(config.Timeout))
	defer cancel()
	for {
		j := &joining{node: newNode(config)}
		err := j.run(ctx)
		if err == nil {
			go j.route()
			return &Group{node: j.node, placement: placement{Rank: config.Rank, Size: config.Size}}, nil
		}
		j.close(err)
		switch {
		case errors.As(err, new(JoinError)):
			return nil, err
		case !errors.Is(err, errRetry):
			return nil, JoinError{error: err}
		}
		time.Sleep(wire.RouteDelay)
	}
}

// joining is a node until the job starts.
type joining struct {
	*node
	started     bool
	dialErr     atomic.Pointer[error]
	otherTokens atomic.Int64
}

func (j *joining) run(ctx context.Context) error {
	if j.Size == 1 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if local := j.electLeader(ctx); local != nil {
		defer j.serve(local, j.Rendezvous.Secret())()
	}
	if j.Rank == 0 {
		listener, token, err := j.Rendezvous.Listen(ctx)
		if err != nil {
			return err
		}
		defer j.serve(listener, token)()
	} else if !j.follower {
		go j.dialRoot(ctx)
	}
	expired, noAnswer := ctx.Done(), (<-chan time.Time)(nil)
	for !j.started {
		var err error
		select {
		case e := <-j.events:
			if e.Kind == timeout && j.children[e.from] {
				cancel()
			}
			err = j.handle(e)
		case <-expired:
			expired = nil
			noAnswer, err = j.timeOut()
		case <-noAnswer:
			err = j.failAll(fault.Timeout.Errorf("timeout in start-up: %s stopped answering", j.parent.peer))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// electLeader returns a listener if this rank is the first on its host. Otherwise it connects to the
// first. If that does not answer, this rank goes to rank 0 by itself.
func (j *joining) electLeader(ctx context.Context) net.Listener {
	secret := j.Rendezvous.Secret()
	address := wire.LocalAddress("leader", secret, j.HostID, fmt.Sprint(j.Size))
	for range 2 { // the leader may have bound its socket but not be listening yet, or have just left
		listener, err := wire.Listen(address)
		if err == nil || j.Rank == 0 {
			return listener
		}
		if j.dial(ctx, []string{address}, secret) == nil {
			j.follower = true
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// serve takes children until stop is called.
func (j *joining) serve(listener net.Listener, token string) (stop func()) {
	go wire.Serve(listener, func(socket net.Conn) {
		var peer member
		conn, err := wire.Answer(socket, token, &peer)
		if errors.Is(err, wire.ErrOtherToken) {
			j.otherTokens.Add(1)
		}
		if err != nil {
			return
		}
		_ = conn.Send(j.self()) // if it fails, so does the reader
		child := &link{conn: conn, peer: peer}
		j.post(child, &message{Kind: connected})
		j.read(child)
	})
	return func() { _ = listener.Close() }
}

func (j *joining) dial(ctx context.Context, addresses []string, token string) error {
	ctx, cancel := context.WithTimeout(ctx, wire.HandshakeTimeout+time.Duration(len(addresses))*wire.RouteDelay)
	defer cancel()
	conn, peer, err := wire.Call[member](ctx, addresses, wire.RouteDelay, token, j.self())
	if err != nil {
		return err
	}
	parent := &link{conn: conn, peer: peer, toParent: true}
	j.post(parent, &message{Kind: connected})
	go j.read(parent)
	return nil
}

// dialRoot keeps trying: rank 0 may start last, and its name may not resolve before it has.
func (j *joining) dialRoot(ctx context.Context) {
	for pause := 2 * time.Millisecond; ctx.Err() == nil; pause = min(pause*3/2, 500*time.Millisecond) {
		addresses, token, err := j.Rendezvous.Find(ctx)
		if err == nil {
			err = j.dial(ctx, addresses, token)
		}
		if err == nil {
			return
		}
		if ctx.Err() == nil || j.dialErr.Load() == nil {
			j.dialErr.Store(&err)
		}
		time.Sleep(pause)
	}
}

func (j *joining) handle(e event) error {
	if e.from.toParent {
		return j.fromParent(e)
	}
	switch e.Kind {
	case connected:
		j.children[e.from] = true
	case join:
		j.admit(joined{e.Member, e.from})
	case leave:
		j.remove(func(m joined) bool { return m.via == e.from && m.Rank == e.Member.Rank })
	case disconnected: // its ranks may come back
		j.remove(func(m joined) bool { return m.via == e.from })
		delete(j.children, e.from)
		_ = e.from.conn.Close()
	}
	return nil
}

func (j *joining) fromParent(e event) error {
	switch e.Kind {
	case connected:
		j.parent = e.from
		j.parent.send(&message{Kind: join, Member: j.self()})
		for _, m := range j.members {
			if m.via != nil {
				j.parent.send(&message{Kind: join, Member: m.member})
			}
		}
	case reject:
		if e.Member.Rank == j.Rank {
			return errors.New(e.Error)
		}
		if m, found := j.members[e.Member.Rank]; found {
			m.via.send(e.message)
			delete(j.members, m.Rank)
		}
	case start:
		maps.DeleteFunc(j.members, func(rank int, _ joined) bool { return !slices.Contains(e.Ranks, rank) })
		j.start()
	case fail:
		return JoinError{j.failAll(fault.Code(e.Code).Errorf("%s", e.Error)), true}
	case disconnected:
		return errRetry
	}
	return nil
}

// admit leaves it to rank 0 to judge the job's size, since a leader's may be the wrong one.
func (j *joining) admit(m joined) {
	var problem string
	if first, taken := j.members[m.Rank]; taken {
		problem = fmt.Sprintf("%s cannot join: a process on %s already has that rank. Give each process its own rank, "+
			"and each job its own MASTER_PORT or GOCOMM_TOKEN", m.member, first.Hostname)
	} else if j.Rank == 0 && (m.Size != j.Size || m.Rank < 0 || m.Rank >= j.Size) {
		problem = fmt.Sprintf("%s cannot join: it expects %d ranks, and %s expects %d. Give all processes the same WORLD_SIZE",
			m.member, m.Size, j.self(), j.Size)
	}
	if problem != "" {
		m.via.send(&message{Kind: reject, Member: m.member, Error: problem})
		return
	}
	j.members[m.Rank] = m
	if j.parent != nil {
		j.parent.send(&message{Kind: join, Member: m.member})
	}
	if j.Rank == 0 && len(j.members) == j.Size {
		j.start()
	}
}

func (j *joining) remove(gone func(joined) bool) {
	for rank, m := range j.members {
		if !gone(m) {
			continue
		}
		delete(j.members, rank)
		if j.parent != nil {
			j.parent.send(&message{Kind: leave, Member: m.member})
		}
	}
}

// start tells each child which of its ranks are in the job, and drops the children that have none.
func (j *joining) start() {
	ranks := map[*link][]int{}
	for rank, m := range j.members {
		ranks[m.via] = append(ranks[m.via], rank)
	}
	for child := range j.children {
		if ranks[child] == nil {
			_ = child.conn.Close()
			delete(j.children, child)
		} else {
			child.send(&message{Kind: start, Ranks: ranks[child]})
		}
	}
	j.started = true
}

// timeOut asks rank 0 to end the job if it can be reached, because only it knows which ranks are missing.
func (j *joining) timeOut() (noAnswer <-chan time.Time, err error) {
	if j.parent == nil {
		return nil, j.failAll(fault.Timeout.Errorf("timeout after %g s in start-up: %s", j.Timeout.Seconds(), j.missing()))
	}
	j.parent.send(&message{Kind: timeout})
	if j.follower { // the leader waits first
		return time.After(2 * wire.HandshakeTimeout), nil
	}
	return time.After(wire.HandshakeTimeout), nil
}

func (j *joining) missing() string {
	if j.Rank != 0 {
		text := fmt.Sprintf("rank 0 never joined, or %s cannot reach it", j.self())
		if err := j.dialErr.Load(); err != nil {
			text += " (" + strings.ReplaceAll((*err).Error(), "\n", "; ") + ")"
		}
		return text
	}
	var ranks []int
	for rank := range j.Size {
		if _, found := j.members[rank]; !found {
			ranks = append(ranks, rank)
		}
	}
	text := fmt.Sprintf("%s never joined (%d of %d did). Check that every rank starts, and can reach %s",
		words.Ranks(ranks), len(j.members), j.Size, j.Hostname)
	if j.otherTokens.Load() > 0 {
		text += ". A process with another token tried to join, so check GOCOMM_TOKEN too"
	}
	return text
}

// failAll passes an error down the tree, and returns it.
func (j *joining) failAll(err error) error {
	for child := range j.children {
		child.send(&message{Kind: fail, Code: int(fault.CodeOf(err)), Error: err.Error()})
	}
	return err
}
