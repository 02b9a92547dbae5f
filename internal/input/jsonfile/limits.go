package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"gocomm/internal/words"
)

// A few bytes of JSON can decode to hundreds, so a file's contents are limited as well as its size.
// docs/formats.md lists these.
const (
	maxResultBytes = 1 << 30
	maxValueBytes  = 16 << 20
	maxDepth       = 100
	maxDocuments   = 250_000
	maxFields      = 100_000   // of one object
	maxRows        = 2_000_000 // a replay of a million rows, in both placements
	maxObjects     = 5_000_000
	maxPairs       = 10_000_000 // which are small objects: 4,096 hosts have 8.4 million
	maxListed      = 30_000_000
)

const chunkBytes = 1 << 20

// readLimited reads all of r, and stops at the first chunk that passes a limit. Chunks spare it the
// copies that a growing buffer leaves behind.
func readLimited(r io.Reader, maxBytes int) ([]byte, error) {
	var chunks [][]byte
	var seen counter
	for {
		chunk, err := io.ReadAll(io.LimitReader(r, chunkBytes))
		if err != nil {
			return nil, err
		}
		if len(chunk) == 0 {
			return bytes.Join(chunks, nil), nil
		}
		if len(chunks)*chunkBytes+len(chunk) > maxBytes {
			return nil, fmt.Errorf("the file is larger than %s", words.Bytes(int64(maxBytes)))
		}
		if err := seen.add(chunk); err != nil {
			return nil, fmt.Errorf("line %d: %w", seen.newlines+1, err)
		}
		chunks = append(chunks, chunk)
	}
}

// counter counts what JSON text holds. Whether the text is valid is left to encoding/json.
type counter struct {
	newlines, valueBytes                    int
	documents, objects, rows, pairs, listed int

	inString, escaped bool
	lastString        []byte // its start, which is enough to know a key
	open              []container
}

type container struct {
	isList  bool
	entries *int // where a list counts the objects and lists in it
	fields  int
}

func (s *counter) add(chunk []byte) error {
	for _, b := range chunk {
		s.valueBytes++
		switch {
		case s.inString:
			s.addToString(b)
		case b == '"':
			s.inString, s.lastString = true, s.lastString[:0]
		case b == '\n':
			s.newlines++
		case b == '{' || b == '[' || b == '}' || b == ']' || b == ',':
			if err := s.addPunctuation(b); err != nil {
				return err
			}
		}
	}
	return s.check()
}

func (s *counter) addToString(b byte) {
	s.inString = s.escaped || b != '"'
	s.escaped = !s.escaped && b == '\\'
	if s.inString && len(s.lastString) <= len("results") {
		s.lastString = append(s.lastString, b)
	}
}

func (s *counter) addPunctuation(b byte) error {
	s.valueBytes = 0
	if len(s.open) == 0 {
		s.documents++
		s.open = append(s.open, s.begin(b))
		return nil
	}
	inner := &s.open[len(s.open)-1]
	switch {
	case b == '}' || b == ']':
		s.open = s.open[:len(s.open)-1]
		return nil
	case b == ',' && inner.isList:
		s.listed++
		return nil
	case b == ',':
		inner.fields++
		if inner.fields == maxFields {
			return errors.New("an object has more than 100,000 fields")
		}
		return nil
	case inner.isList:
		*inner.entries++
	}
	if len(s.open) == maxDepth {
		return errors.New("the JSON is nested more than 100 deep")
	}
	s.open = append(s.open, s.begin(b))
	return nil
}

func (s *counter) begin(bracket byte) container {
	c := container{isList: bracket == '[', entries: &s.objects}
	switch key := s.lastString; {
	case !c.isList || len(s.open) != 1:
	case bytes.EqualFold(key, []byte("results")): // as encoding/json matches keys
		c.entries = &s.rows
	case bytes.EqualFold(key, []byte("pairs")):
		c.entries = &s.pairs
	}
	return c
}

func (s *counter) check() error {
	switch {
	case s.valueBytes > maxValueBytes:
		return errors.New("a single value is longer than 16 MiB")
	case s.documents > maxDocuments:
		return errors.New("the file has more than 250,000 JSON documents")
	case s.rows > maxRows:
		return errors.New("it has more than 2 million results")
	case s.objects > maxObjects:
		return errors.New("its lists hold more than 5 million objects or lists")
	case s.pairs > maxPairs:
		return errors.New("it has more than 10 million pairs")
	case s.listed > maxListed:
		return errors.New("its lists hold more than 30 million values")
	}
	return nil
}
