package flightrecorder

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strconv"
)

// ReadPickle reads a dump. An error leaves naming the file to the caller.
func ReadPickle(r io.Reader) (*Dump, error) {
	data, err := readAll(r)
	if err != nil {
		return nil, err
	}
	top, err := unpickle(string(data))
	if err != nil {
		return nil, err
	}
	// A value that a pickle refers to many times could otherwise take far longer than its bytes suggest.
	f := fromPickle{budget: 256*len(data) + 1<<20}
	raw := f.dump(top)
	if f.budget < 0 {
		return nil, errors.New("this is not a flight-recorder dump: it repeats its own values too often")
	}
	if f.entries > maxEntries {
		return nil, errTooManyEntries
	}
	return raw.dump()
}

// A fromPickle fills in a rawDump. It takes a value of the wrong type for one that is absent.
type fromPickle struct{ budget, entries int }

func (f *fromPickle) dump(top any) *rawDump {
	raw := &rawDump{}
	for key, v := range f.dict(top) {
		switch key {
		case "version":
			raw.Version = f.text(v)
		case "entries":
			f.entries = len(f.items(v))
			if f.entries <= maxEntries {
				raw.Entries = each(f, v, f.entry)
			}
		case "pg_config":
			raw.Groups = map[string]rawGroup{}
			for name, config := range f.dict(v) {
				raw.Groups[name] = rawGroup{f.field(config, "desc"), f.field(config, "ranks")}
			}
		case "pg_status":
			raw.Status = map[string]rawStatus{}
			for id, status := range f.dict(v) {
				raw.Status[id] = rawStatus{json.Number(f.field(status, "last_completed_collective"))}
			}
		}
	}
	return raw
}

func (f *fromPickle) entry(dict any) (e rawEntry) {
	for key, v := range f.dict(dict) {
		switch key {
		case "record_id":
			e.RecordID = whole(v)
		case "pg_id":
			e.GroupID = whole(v)
		case "process_group":
			e.Group = each(f, v, f.text)
		case "seq_id":
			e.OnlySeq = whole(v)
		case "collective_seq_id":
			e.CollectiveSeq = whole(v)
		case "p2p_seq_id":
			e.TransferSeq = whole(v)
		case "is_p2p":
			e.IsTransfer = v == true
		case "profiling_name":
			e.Name = f.text(v)
		case "input_sizes":
			e.InShapes = each(f, v, f.shape)
		case "output_sizes":
			e.OutShapes = each(f, v, f.shape)
		case "input_dtypes":
			e.InTypes = each(f, v, f.text)
		case "output_dtypes":
			e.OutTypes = each(f, v, f.text)
		case "state":
			e.State = f.text(v)
		case "retired":
			e.Retired = v == true
		case "frames":
			e.source = f.source(v)
		}
	}
	return e
}

func (f *fromPickle) shape(v any) []int64 { return each(f, v, whole) }

// source returns the innermost frame that is the program's own, or else the innermost outside c10d.
func (f *fromPickle) source(frames any) (best frame) {
	for _, v := range f.items(frames) {
		fr := frame{file: f.field(v, "filename")}
		isOwn := fr.isPython() && !fr.isIn("/torch/")
		if !isOwn && (best.file != "" || !fr.isPython() || fr.isIn("c10d")) {
			continue
		}
		best = frame{fr.file, f.field(v, "line"), f.field(v, "name")}
		if isOwn {
			break
		}
	}
	return best
}

func (f *fromPickle) items(v any) []any {
	const itemCost = 8 // as against a byte of text
	c, isContainer := v.(*container)
	if !isContainer || f.budget < 0 {
		return nil
	}
	f.budget -= itemCost * len(c.items)
	return c.items
}

func each[T any](f *fromPickle, list any, convert func(any) T) []T {
	items := f.items(list)
	converted := make([]T, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func (f *fromPickle) dict(v any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for items := f.items(v); len(items) >= 2; items = items[2:] {
			if !yield(f.text(items[0]), items[1]) {
				return
			}
		}
	}
}

func (f *fromPickle) field(dict any, name string) string {
	for key, v := range f.dict(dict) {
		if key == name {
			return f.text(v)
		}
	}
	return ""
}

func (f *fromPickle) text(v any) string {
	if number, isNumber := v.(int64); isNumber {
		return strconv.FormatInt(number, 10)
	}
	s, _ := v.(string)
	f.budget -= len(s)
	return s
}

func whole(v any) int64 {
	number, _ := v.(int64)
	return number
}
