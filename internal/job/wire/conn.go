// Package wire is the network layer of the TCP control plane and of the liveness channel: connections
// whose messages are bounded, and signed with the job's token.
//
// The listener speaks first, with a greeting and a random challenge, so a caller sends nothing to a port
// that another program holds. The token is never sent. The challenge also keeps a stopped rank, once it
// is continued, from acting on calls that were given up long ago.
package wire

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	greeting       = "gocomm/1"
	challengeBytes = 16
	lengthBytes    = 4

	// A peer may send a large message only once it has shown that it has the token.
	maxFirstMessage = 1 << 20
	maxMessage      = 1 << 30

	// HandshakeTimeout outlasts a lost SYN, which is sent again after a second.
	HandshakeTimeout = 3 * time.Second
)

// The errors of a peer that is not a rank of this job.
var (
	ErrNotGocomm  = errors.New("another program holds that port")
	ErrOtherToken = errors.New("the peer has another job's token")
)

// Conn is a connection. One goroutine may send while another receives.
type Conn struct {
	net.Conn
	reader         *bufio.Reader
	token          string
	challenge      [challengeBytes]byte
	caller         bool
	sent, received uint64
}

func newConn(socket net.Conn, token string, caller bool) *Conn {
	return &Conn{Conn: socket, reader: bufio.NewReader(socket), token: token, caller: caller}
}

// sign covers the message's direction and number, so that it cannot be replayed or reflected.
func (c *Conn) sign(fromCaller bool, number uint64, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(c.token))
	_, _ = fmt.Fprintf(mac, "%x %t %d ", c.challenge, fromCaller, number) // a hash takes every write
	_, _ = mac.Write(body)
	return mac.Sum(nil)
}

// Send writes a message as JSON.
func (c *Conn) Send(message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if err := checkLength(int64(len(body)), c.sent); err != nil {
		return err
	}
	length := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	_, err = c.Write(slices.Concat(length, c.sign(c.caller, c.sent, body), body))
	c.sent++
	return err
}

// Receive reads the next message into what message points to.
func (c *Conn) Receive(message any) error {
	var header [lengthBytes + sha256.Size]byte
	if _, err := io.ReadFull(c.reader, header[:]); err != nil {
		return err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if err := checkLength(length, c.received); err != nil {
		return err
	}
	var body bytes.Buffer // it grows with what arrives, not with what is announced
	if _, err := io.CopyN(&body, c.reader, length); err != nil {
		return err
	}
	if !hmac.Equal(header[lengthBytes:], c.sign(!c.caller, c.received, body.Bytes())) {
		return ErrOtherToken
	}
	c.received++
	return json.Unmarshal(body.Bytes(), message)
}

func checkLength(length int64, number uint64) error {
	limit := int64(maxMessage)
	if number == 0 {
		limit = maxFirstMessage
	}
	if length > limit {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", length, limit)
	}
	return nil
}

// Answer greets a caller and reads its first message. After an error the socket is closed.
func Answer(socket net.Conn, token string, request any) (*Conn, error) {
	c := newConn(socket, token, false)
	if err := c.answer(request); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) answer(request any) error {
	if err := checkUser(c.Conn); err != nil {
		return err
	}
	_, _ = rand.Read(c.challenge[:])                    // it never fails
	_ = c.SetDeadline(time.Now().Add(HandshakeTimeout)) // it fails only on a closed socket
	if _, err := c.Write(append([]byte(greeting), c.challenge[:]...)); err != nil {
		return err
	}
	if err := c.Receive(request); err != nil {
		return err
	}
	return c.SetDeadline(time.Time{})
}

func (c *Conn) call(request, reply any) error {
	if err := checkUser(c.Conn); err != nil {
		return err
	}
	var hello [len(greeting) + challengeBytes]byte
	if _, err := io.ReadFull(c.reader, hello[:]); err != nil {
		return err
	}
	challenge, greeted := bytes.CutPrefix(hello[:], []byte(greeting))
	if !greeted {
		return ErrNotGocomm
	}
	copy(c.challenge[:], challenge)
	if err := c.Send(request); err != nil {
		return err
	}
	err := c.Receive(reply)
	if errors.Is(err, io.EOF) { // the listener hangs up on a signature that it cannot check
		return ErrOtherToken
	}
	return err
}

// checkUser keeps other users off an abstract Unix socket, which has no file permissions.
func checkUser(socket net.Conn) error {
	local, isLocal := socket.(*net.UnixConn)
	if !isLocal {
		return nil
	}
	raw, err := local.SyscallConn()
	if err != nil {
		return err
	}
	var peer *syscall.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	if err := errors.Join(controlErr, err); err != nil {
		return err
	}
	if int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("the peer belongs to user %d", peer.Uid)
	}
	return nil
}
