// Package flightrecorder reads the dumps of PyTorch's flight recorder: each rank's latest calls, and
// whether they finished.
package flightrecorder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"gocomm/internal/workload/c10d"
)

const (
	maxBytes   = 128 << 20
	maxEntries = 500_000
)

var errTooManyEntries = fmt.Errorf("the dump has more than %d entries; lower TORCH_FR_BUFFER_SIZE", maxEntries)

// ErrCutShort is the error for a dump whose process ended while it was being written.
var ErrCutShort = errors.New("the dump is cut short")

// Dump is what one rank recorded.
type Dump struct {
	// Rank is for the caller to set, from the file's name. It is nowhere inside.
	Rank int
	// WorldSize is the least that the dump shows the job to have had.
	WorldSize int
	// Entries are in the order in which the rank enqueued them.
	Entries []Entry
	// Whole is set if the entries go back to the job's first call.
	Whole bool
	// Recorded is not set if the rank made no call, or the recorder was off.
	Recorded bool
	// LastFinished has the number of each group's latest finished call, by the group's key. In a group
	// with sends and receives it may be one of theirs, which are numbered apart.
	LastFinished map[string]int64
}

// Entry is a call, or a batch of calls that run as one.
type Entry struct {
	Args
	Group *c10d.Group
	// Seq numbers a group's collectives, and is the same on all its members.
	Seq   int64
	State State
	// Gloo marks a call of gloo's, which is Finished even if it failed or timed out.
	Gloo bool
	// SharesSeq marks a call whose Seq may differ between the members of a sound group.
	SharesSeq bool
	// Batch holds the calls of a batch.
	Batch []Args
	// Source is the line of the program that made the call, or empty.
	Source string
}

// Calls returns the calls of a batch, or else the one call.
func (e *Entry) Calls() []Args {
	if e.Batch != nil {
		return e.Batch
	}
	return []Args{e.Args}
}

// Args are what a call was given.
type Args struct {
	Routine string
	Type    c10d.Type
	// In and Out are the elements of the buffers, or c10d.Unknown.
	In, Out int64
	// Peer is the global rank at the other end of a send or a receive, or c10d.Unknown.
	Peer int
}

// Bytes returns the size of the larger buffer, or c10d.Unknown.
func (a Args) Bytes() int64 { return a.Type.Bytes(max(a.In, a.Out)) }

// State is how far a call has come.
type State int8

// The states. Only with TORCH_NCCL_ENABLE_TIMING is a call ever Started.
const (
	Enqueued State = iota
	Started
	Finished
)

// ReadJSON reads a dump. An error leaves naming the file to the caller.
func ReadJSON(r io.Reader) (*Dump, error) {
	data, err := readAll(r)
	if err != nil {
		return nil, err
	}
	if bytes.Count(data, []byte("{")) > maxEntries {
		return nil, errTooManyEntries
	}
	var raw rawDump
	err = json.NewDecoder(bytes.NewReader(data)).Decode(&raw)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, ErrCutShort
	}
	if err != nil {
		return nil, fmt.Errorf("this is not a valid flight-recorder dump: %w", err)
	}
	return raw.dump()
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, ErrCutShort
	case len(data) > maxBytes:
		return nil, fmt.Errorf("the dump is larger than %d MiB; lower TORCH_FR_BUFFER_SIZE", maxBytes>>20)
	}
	return data, err
}
