package torchtrace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	windowBytes   = 256 << 10
	maxValueBytes = 32 << 20
	maxDamaged    = 1000
)

var errTooLarge = fmt.Errorf("it has a single event or value of more than %d MiB", maxValueBytes>>20)

// A stream walks through a trace, and holds only a window of it.
type stream struct {
	source io.Reader
	window []byte
	unread []byte // the end of what the window holds
	ended  error

	// damaged counts the events that were skipped.
	damaged int
}

// refill returns errShort at the end of the source.
func (s *stream) refill() error {
	switch {
	case errors.Is(s.ended, io.EOF), errors.Is(s.ended, io.ErrUnexpectedEOF):
		return errShort
	case s.ended != nil:
		return s.ended
	case len(s.unread) >= maxValueBytes:
		return errTooLarge
	case len(s.unread) >= len(s.window):
		s.window = make([]byte, max(windowBytes, 2*len(s.window)))
	}
	kept := copy(s.window, s.unread)
	var added int
	added, s.ended = io.ReadFull(s.source, s.window[kept:])
	s.unread = s.window[:kept+added]
	return nil
}

// peek moves to the next byte that is not a separator.
func (s *stream) peek() (byte, error) {
	for {
		s.unread = s.unread[skipSeparators(s.unread, 0):]
		if len(s.unread) > 0 {
			return s.unread[0], nil
		}
		if err := s.refill(); err != nil {
			return 0, err
		}
	}
}

// take repeats a scan with more text until it has enough, and returns what it has covered.
func (s *stream) take(scan func(text []byte) (length int, err error)) (value, error) {
	for {
		length, err := scan(s.unread)
		if err == nil {
			taken := s.unread[:length]
			s.unread = s.unread[length:]
			return taken, nil
		}
		if !errors.Is(err, errShort) {
			return nil, err
		}
		if err := s.refill(); err != nil {
			return nil, err
		}
	}
}

// An event holds the members of a trace event. They last until the next is read.
type event struct{ phase, category, name, thread, start, duration, args value }

func (e *event) set(key []byte, v value) {
	switch string(key) {
	case "ph":
		e.phase = v
	case "cat":
		e.category = v
	case "name":
		e.name = v
	case "tid":
		e.thread = v
	case "ts":
		e.start = v
	case "dur":
		e.duration = v
	case "args":
		e.args = v
	}
}

// walk reads an object with traceEvents among its members, or a bare array of events.
func (s *stream) walk(c *collector) error {
	first, err := s.peek()
	switch {
	case err != nil:
		return err
	case first == '[':
		return s.walkEvents(c)
	case first != '{':
		return errSyntax
	}
	s.unread = s.unread[1:]
	for {
		next, err := s.peek()
		if err != nil || next == '}' {
			return err
		}
		if err := s.walkMember(c); err != nil {
			return err
		}
	}
}

func (s *stream) walkMember(c *collector) error {
	var name string
	_, err := s.take(func(text []byte) (int, error) {
		key, length, err := scanKey(text, 0)
		name = string(key)
		return length, err
	})
	if err != nil {
		return err
	}
	first, err := s.peek()
	if err != nil {
		return err
	}
	if name == "traceEvents" && first == '[' {
		return s.walkEvents(c)
	}
	v, err := s.take(func(text []byte) (int, error) { return skipValue(text, 0) })
	if err != nil {
		return err
	}
	return c.addMember(name, v)
}

func (s *stream) walkEvents(c *collector) error {
	c.hasEvents = true
	s.unread = s.unread[1:]
	var e event
	scan := func(text []byte) (int, error) {
		e = event{}
		return scanObject(text, e.set)
	}
	for {
		next, err := s.peek()
		if err != nil {
			return err
		}
		if next == ']' {
			s.unread = s.unread[1:]
			return nil
		}
		_, err = s.take(scan)
		switch {
		case err == nil:
			err = c.addEvent(&e)
		case errors.Is(err, errSyntax):
			err = s.skipDamaged()
		}
		if err != nil {
			return err
		}
	}
}

// skipDamaged moves to the next event. Some releases of Kineto leave quotes in names unescaped.
func (s *stream) skipDamaged() error {
	s.damaged++
	if s.damaged > maxDamaged {
		return fmt.Errorf("more than %d of its events are not valid JSON", maxDamaged)
	}
	_, err := s.take(func(text []byte) (int, error) {
		for at := 1; ; {
			brace := bytes.IndexByte(text[at:], '{')
			if brace < 0 {
				return 0, errShort
			}
			at += brace + 1
			if bytes.HasPrefix(text[skipSeparators(text, at):], []byte(`"ph"`)) {
				return at - 1, nil
			}
		}
	})
	return err
}
