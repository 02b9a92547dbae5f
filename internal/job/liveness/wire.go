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
	challengeBytes = 16
	longestMessage = 1 << 20
)

var errStranger = errors.New("the peer is not a rank of this job")

type signed struct {
	Body      json.RawMessage
	Signature []byte
}

// line is a connection to or from the rank callee.
type line struct {
	net.Conn
	token     string
	callee    int
	challenge [challengeBytes]byte
}

func (l *line) sign(message any, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(l.token))
	_, _ = fmt.Fprintf(mac, "%T %d %x %s", message, l.callee, l.challenge, body) // a hash takes every write
	return mac.Sum(nil)
}

func send[T any](l *line, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	text, err := json.Marshal(signed{body, l.sign(message, body)})
	if err == nil {
		_, err = l.Write(text)
	}
	return err
}

func receive[T any](l *line) (message T, err error) {
	var s signed
	if err := json.NewDecoder(io.LimitReader(l, longestMessage)).Decode(&s); err != nil {
		return message, err
	}
	if !hmac.Equal(s.Signature, l.sign(message, s.Body)) {
		return message, errStranger
	}
	err = json.Unmarshal(s.Body, &message)
	return message, err
}

// hear challenges a caller, and returns its request.
func (l *line) hear() (request, error) {
	_, _ = rand.Read(l.challenge[:]) // it never fails
	if err := l.SetDeadline(time.Now().Add(rollPatience)); err != nil {
		return request{}, err
	}
	if _, err := l.Write(l.challenge[:]); err != nil {
		return request{}, err
	}
	return receive[request](l)
}

// ask dials one route. The line is left open only for a tether.
func (l *line) ask(ctx context.Context, route netip.AddrPort, r request) (answer reply, err error) {
	dialer := net.Dialer{KeepAlive: -1}
	if l.Conn, err = dialer.DialContext(ctx, "tcp", route.String()); err != nil {
		return answer, err
	}
	keep := context.AfterFunc(ctx, func() { _ = l.Close() })
	defer func() {
		if keep() && (err != nil || r.Kind != tether) {
			_ = l.Close()
		}
	}()
	if _, err = io.ReadFull(l, l.challenge[:]); err != nil {
		return answer, err
	}
	if err = send(l, r); err != nil {
		return answer, err
	}
	return receive[reply](l)
}

// race runs n attempts, and returns the first success, or else every error.
func race[T any](ctx context.Context, n int, attempt func(ctx context.Context, i int) (T, error)) (won T, err error) {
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
	return won, err
}

// call asks a rank on all its routes, each starting a gap after the one before.
func (c *Channel) call(ctx context.Context, rank int, r request, gap time.Duration) (reply, error) {
	routes := c.book.routes(c.rank, rank)
	return race(ctx, len(routes), func(ctx context.Context, i int) (reply, error) {
		select {
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-time.After(time.Duration(i) * gap):
		}
		l := &line{token: c.book.Token, callee: rank}
		answer, err := l.ask(ctx, routes[i], r)
		answer.line = l
		return answer, err
	})
}
