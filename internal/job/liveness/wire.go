package liveness

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"
)

// A connection carries a challenge from the callee, one request, and one reply. The last two are
// signed with the token, which is never sent. The challenge also keeps a stopped rank, once it is
// continued, from acting on calls that were given up long ago.
const (
	challengeBytes  = 16
	maxMessageBytes = 1 << 20
)

var errBadSignature = errors.New("the peer is not a rank of this job")

type signed struct {
	Body      json.RawMessage
	Signature []byte
}

// conn is a connection to or from the rank callee.
type conn struct {
	net.Conn
	token     string
	callee    int
	challenge [challengeBytes]byte
}

func (c *conn) sign(message any, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(c.token))
	_, _ = fmt.Fprintf(mac, "%T %d %x %s", message, c.callee, c.challenge, body) // a hash takes every write
	return mac.Sum(nil)
}

func send[T any](c *conn, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	text, err := json.Marshal(signed{body, c.sign(message, body)})
	if err == nil {
		_, err = c.Write(text)
	}
	return err
}

func receive[T any](c *conn) (message T, err error) {
	var s signed
	if err := json.NewDecoder(io.LimitReader(c, maxMessageBytes)).Decode(&s); err != nil {
		return message, err
	}
	if !hmac.Equal(s.Signature, c.sign(message, s.Body)) {
		return message, errBadSignature
	}
	err = json.Unmarshal(s.Body, &message)
	return message, err
}

// readRequest challenges a caller, and returns its request.
func (c *conn) readRequest() (request, error) {
	_, _ = rand.Read(c.challenge[:]) // it never fails
	if err := c.SetDeadline(time.Now().Add(pollTimeout)); err != nil {
		return request{}, err
	}
	if _, err := c.Write(c.challenge[:]); err != nil {
		return request{}, err
	}
	return receive[request](c)
}

// ask dials one route. The connection is left open only for a keep-alive.
func (c *conn) ask(ctx context.Context, route netip.AddrPort, r request) (answer reply, err error) {
	dialer := net.Dialer{KeepAlive: -1}
	c.Conn, err = dialer.DialContext(ctx, "tcp", route.String())
	if err != nil {
		return answer, err
	}
	keep := context.AfterFunc(ctx, func() { _ = c.Close() })
	defer func() {
		if keep() && (err != nil || r.Kind != keepAlive) {
			_ = c.Close()
		}
	}()
	if _, err = io.ReadFull(c, c.challenge[:]); err != nil {
		return answer, err
	}
	if err = send(c, r); err != nil {
		return answer, err
	}
	return receive[reply](c)
}

// firstSuccess runs n attempts, and returns the first success, or else every error.
func firstSuccess[T any](ctx context.Context, n int, attempt func(ctx context.Context, i int) (T, error)) (value T, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	outcomes := make(chan outcome, n)
	for i := range n {
		go func() {
			value, err := attempt(ctx, i)
			outcomes <- outcome{value, err}
		}()
	}
	err = errors.New("no answer")
	for range n {
		o := <-outcomes
		if o.err == nil {
			return o.value, nil
		}
		err = errors.Join(err, o.err)
	}
	return value, err
}

// call asks a rank on all its routes, each starting a delay after the one before.
func (c *Channel) call(ctx context.Context, rank int, r request, delay time.Duration) (reply, error) {
	routes := c.directory.routes(c.rank, rank)
	return firstSuccess(ctx, len(routes), func(ctx context.Context, i int) (reply, error) {
		select {
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-time.After(time.Duration(i) * delay):
		}
		callee := &conn{token: c.directory.Token, callee: rank}
		answer, err := callee.ask(ctx, routes[i], r)
		answer.conn = callee
		return answer, err
	})
}
