package perflog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"gocomm/internal/input/jsonfile"
	"gocomm/internal/results"
)

const newestJSON = 3

// IsJSON tells nccl-tests' JSON from gocomm's.
func IsJSON(text []byte) bool {
	has := func(key string) bool { return bytes.Contains(text, []byte(`"`+key+`"`)) }
	return !has("schema") && (has("nccl_version") || has("bus_bw"))
}

// number is any of the ways in which the JSON has one: plain, in a string, "nan" or null.
type number struct {
	value float64
	known bool
}

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(text), `" `), 64)
	*n = number{value, err == nil && value >= 0 && value <= maxNumber}
	return nil
}

func (n number) printed() printed {
	const sixDecimals = 0.5e-6
	if !n.known {
		return printed{value: math.NaN()}
	}
	return printed{n.value, sixDecimals}
}

func (n number) whole() *int64 {
	if !n.known {
		return nil
	}
	return results.Some(int64(n.value))
}

type jsonHalf struct {
	Time    number
	CPUTime number `json:"cpu_time"`
	AlgBW   number `json:"alg_bw"`
	BusBW   number `json:"bus_bw"`
	NWrong  number
}

type jsonEntry struct {
	Size, Count, Root number
	Type, RedOp       string
	Out               *jsonHalf `json:"out_of_place"`
	In                *jsonHalf `json:"in_place"`
}

type jsonConfig struct {
	Threads    uint16 `json:"nthreads"`
	GPUs       uint16 `json:"ngpus"`
	Warmup     int32  `json:"warmup_iters"`
	Iterations int32
	Aggregated int32 `json:"aggregated_iterations"`
	Validation int32
	Graph      int32
	Blocking   any `json:"blocking_collectives"`
	Devices    []struct {
		Rank, Group, Device int32
		Hostname            string
		Bus                 string `json:"device_hex"`
		Name                string `json:"device_info"`
	}
}

// jsonReader goes value by value, because a crash leaves the file open in the middle of its results.
type jsonReader struct {
	*json.Decoder
	usage
	text          []byte
	line, counted int // the line at an offset
}

// ReadJSON returns the runs in text, for which IsJSON holds.
func ReadJSON(text []byte) (docs []results.Document, err error) {
	text = bytes.ReplaceAll(text, []byte(`":inf`), []byte(`":null`)) // printf's, for a time of 0
	d := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	for d.More() {
		r := newRun(d.currentLine())
		r.evidence.rootIsNone = true
		err := d.each('{', func() error { return d.readField(r) })
		cutShort := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		d.runCount++
		if err == nil {
			err = d.check()
		}
		if err != nil && !cutShort {
			return nil, fmt.Errorf("line %d of nccl-tests' JSON: %w", d.currentLine(), jsonfile.Explain(err))
		}
		docs = append(docs, r.finish())
		if cutShort {
			break
		}
	}
	return docs, nil
}

func (d *jsonReader) currentLine() int {
	offset := max(int(d.InputOffset()), d.counted)
	d.line, d.counted = d.line+bytes.Count(d.text[d.counted:offset], []byte("\n")), offset
	return d.line
}

// each calls read until the end of an object or a list.
func (d *jsonReader) each(opening json.Delim, read func() error) error {
	token, err := d.Token()
	if err == nil && token != opening {
		return fmt.Errorf("%.40q stands where %s belongs", fmt.Sprint(token), opening)
	}
	for err == nil && d.More() {
		err = read()
		if err == nil {
			err = d.check()
		}
	}
	if err == nil {
		_, err = d.Token()
	}
	return err
}

func decoded[T any](d *jsonReader, use func(T)) error {
	var value T
	err := d.Decode(&value)
	if err == nil {
		use(value)
	}
	return err
}

func (d *jsonReader) readField(r *run) error {
	key, err := d.Token()
	if err != nil {
		return err
	}
	switch doc := &r.doc; key {
	case "version":
		return decoded(d, func(version number) {
			if version.value > newestJSON {
				r.addWarning("warning: nccl-tests' JSON has version %g, and is read as version %d, the newest that this gocomm knows", version.value, newestJSON)
			}
		})
	case "args":
		return decoded(d, func(args []string) { r.program = cmp.Or(args...) })
	case "env": // the whole environment, secrets included; setSetting keeps only NCCL's variables
		return decoded(d, func(env []string) {
			for _, each := range env {
				variable, value, _ := strings.Cut(each, "=")
				r.setSetting(&d.usage, variable, value)
			}
		})
	case "nccl_version":
		return decoded(d, func(code int64) { doc.Versions.NCCL = ncclVersion(code) })
	case "gocomm":
		return decoded(d, func(v struct{ Version, Backend string }) { r.madeByGocomm(v.Version, v.Backend) })
	case "config":
		return decoded(d, func(c jsonConfig) { r.setConfig(c, &d.usage) })
	case "results":
		return d.each('[', func() error {
			line := d.currentLine()
			d.rows++
			if err := decoded(d, func(e jsonEntry) { r.addJSON(e, line) }); err != nil {
				r.unread(line)
				return err
			}
			return nil
		})
	case "out_of_bounds":
		return decoded(d, func(v struct{ Count number }) { doc.Source.OutOfBounds, doc.Complete = v.Count.whole(), true })
	case "average_bus_bandwidth", "average_bus_bandwidith": // misspelt until February 2026
		return decoded(d, func(v map[string]number) {
			average := cmp.Or(v["bandwidth"], v["bandwidith"]).printed()
			doc.Source.AvgBusBW = average.known()
		})
	default:
		return d.Decode(new(json.RawMessage))
	}
}

// setConfig fills in a process's other GPUs, since only its first is listed.
func (r *run) setConfig(c jsonConfig, used *usage) {
	const maxPerProcess = 128
	r.setMethod(int64(c.Warmup), int64(c.Iterations), int64(c.Aggregated), int64(c.Validation), int64(c.Graph))
	r.doc.Method.Blocking = c.Blocking == "true" || c.Blocking == true
	perProcess := int(c.Threads) * int(c.GPUs)
	if len(c.Devices) > 1 {
		perProcess = int(c.Devices[1].Rank) - int(c.Devices[0].Rank)
	}
	for _, d := range c.Devices {
		if used.check() != nil {
			return
		}
		for i := range min(max(perProcess, 1), maxPerProcess) {
			device := results.Device{Rank: max(int(d.Rank), 0) + i, Host: d.Hostname, Ordinal: int(d.Device) + i, Name: d.Name}
			if i == 0 {
				device.PCIBusID = d.Bus
			}
			used.ranks++
			r.listedRanks[device.Rank] = listedRank{device, int(d.Group)}
		}
	}
}

func (r *run) addJSON(j jsonEntry, line int) {
	e := entry{bytes: int64(j.Size.value), count: int64(j.Count.value), dtype: typeName(j.Type), op: strings.TrimSpace(j.RedOp), root: -1}
	if j.Root.known {
		e.root = int(j.Root.value)
	}
	read := j.Size.known && j.Count.known && (j.Out != nil || j.In != nil)
	for i, h := range []*jsonHalf{j.Out, j.In} {
		if h != nil && read {
			r.cpuTime = h.CPUTime.known
			read = r.add(e, placements[i], half{
				time: h.Time.printed(), algBW: h.AlgBW.printed(), busBW: h.BusBW.printed(), wrong: h.NWrong.whole(), checked: h.NWrong.known,
			}, len(r.rows))
		}
	}
	if !read {
		r.unread(line)
	}
}
