package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// A few bytes of JSON can decode to hundreds, so a file's shape is limited as well as its size.
// docs/formats.md lists these.
const (
	maxBytes      = 1 << 30
	maxValueBytes = 16 << 20
	maxDepth      = 100
	maxDocuments  = 250_000
	maxFields     = 100_000 // of one object
	maxObjects    = 2_000_000
	maxPairs      = 10_000_000 // which are small objects: 4,096 hosts have 8.4 million
	maxListed     = 30_000_000
)

const chunkBytes = 1 << 20

// readLimited reads all of r, and stops at the first chunk that passes a limit. Chunks spare it the
// copies that a growing buffer leaves behind.
func readLimited(r io.Reader) ([]byte, error) {
	var chunks [][]byte
	var seen shape
	for {
		chunk, err := io.ReadAll(io.LimitReader(r, chunkBytes))
		if err != nil {
			return nil, err
		}
		if len(chunk) == 0 {
			return bytes.Join(chunks, nil), nil
		}
		if err := seen.add(chunk); err != nil {
			return nil, fmt.Errorf("line %d: %w", seen.newlines+1, err)
		}
		chunks = append(chunks, chunk)
	}
}

// shape counts what JSON text holds. Whether the text is valid is left to encoding/json.
type shape struct {
	bytes, newlines, valueBytes       int
	documents, objects, pairs, listed int

	inString, escaped bool
	lastString        []byte // its start, which is enough to know a key
	open              []container
}

type container struct {
	isList, holdsPairs bool
	fields             int
}

func (s *shape) add(chunk []byte) error {
	s.bytes += len(chunk)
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

func (s *shape) addToString(b byte) {
	s.inString = s.escaped || b != '"'
	s.escaped = !s.escaped && b == '\\'
	if s.inString && len(s.lastString) <= len("pairs") {
		s.lastString = append(s.lastString, b)
	}
}

func (s *shape) addPunctuation(b byte) error {
	s.valueBytes = 0
	if len(s.open) == 0 {
		s.documents++
		s.open = append(s.open, container{isList: b == '['})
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
	case inner.holdsPairs:
		s.pairs++
	case inner.isList:
		s.objects++
	}
	if len(s.open) == maxDepth {
		return errors.New("the JSON is nested more than 100 deep")
	}
	s.open = append(s.open, container{isList: b == '[', holdsPairs: b == '[' && len(s.open) == 1 && string(s.lastString) == "pairs"})
	return nil
}

func (s *shape) check() error {
	switch {
	case s.bytes > maxBytes:
		return errors.New("the file is larger than 1 GiB")
	case s.valueBytes > maxValueBytes:
		return errors.New("a single value is longer than 16 MiB")
	case s.documents > maxDocuments:
		return errors.New("the file has more than 250,000 JSON documents")
	case s.objects > maxObjects:
		return errors.New("its lists hold more than 2 million objects or lists")
	case s.pairs > maxPairs:
		return errors.New("it has more than 10 million pairs")
	case s.listed > maxListed:
		return errors.New("its lists hold more than 30 million values")
	}
	return nil
}
