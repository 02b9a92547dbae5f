package wire

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// RouteDelay lets one of a peer's addresses answer before the next is tried.
const RouteDelay = 100 * time.Millisecond

// LocalAddress returns an abstract Unix socket for the processes of one network namespace that give the
// same names. It leaves no file behind. Anyone can list such sockets, so the names are hashed.
func LocalAddress(names ...string) string {
	return fmt.Sprintf("@gocomm-%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", names)))
}

func network(address string) string {
	if strings.HasPrefix(address, "@") {
		return "unix"
	}
	return "tcp"
}

// Listen takes HOST:PORT or a LocalAddress. Like Call, it sends no keep-alive packets: a job that is
// measuring has the network to itself.
func Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), network(address), address)
}

// Serve calls handle on a new goroutine for each connection, until the listener is closed.
func Serve(listener net.Listener, handle func(net.Conn)) {
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of file descriptors, for now
			time.Sleep(RouteDelay)
		default:
			go handle(socket)
		}
	}
}

// Call sends a request to a peer's addresses, each a delay after the one before. It returns the first
// reply and its connection, which the caller closes.
func Call[Reply any](ctx context.Context, addresses []string, delay time.Duration, token string, request any) (*Conn, Reply, error) {
	replies := make([]Reply, len(addresses))
	conns := make([]*Conn, len(addresses))
	first, err := FirstSuccess(ctx, len(addresses), func(ctx context.Context, i int) (err error) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(i) * delay):
		}
		conns[i], err = dial(ctx, addresses[i], token, request, &replies[i])
		return err
	})
	for i, c := range conns {
		if c != nil && i != first {
			_ = c.Close()
		}
	}
	if err != nil {
		var none Reply
		return nil, none, err
	}
	return conns[first], replies[first], nil
}

func dial(ctx context.Context, address, token string, request, reply any) (*Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, network(address), address)
	if err != nil {
		return nil, err
	}
	c := newConn(socket, token, true)
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	err = c.call(request, reply)
	if !stop() {
		return nil, fmt.Errorf("%s does not answer", address)
	}
	if err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return c, nil
}

// FirstSuccess runs n attempts at once, and cancels the rest when one succeeds. It returns that one's
// index, or else every error.
func FirstSuccess(ctx context.Context, n int, attempt func(ctx context.Context, i int) error) (int, error) {
	if n == 0 {
		return -1, errors.New("there is no address to try")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs, done := make([]error, n), make(chan int)
	for i := range n {
		go func() {
			errs[i] = attempt(ctx, i)
			done <- i
		}()
	}
	first := -1
	for range n {
		if i := <-done; errs[i] == nil && first < 0 {
			first = i
			cancel()
		}
	}
	if first < 0 {
		return first, errors.Join(errs...)
	}
	return first, nil
}
