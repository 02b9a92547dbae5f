// Package curve finds, in a model file, the measurements that make one curve of time against size.
package curve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"gocomm/costmodel"
	"gocomm/internal/coll/groups"
	"gocomm/internal/results"
	"gocomm/internal/results/perflog"
	"gocomm/internal/results/reader"
	sweeps "gocomm/internal/results/series"
	"gocomm/internal/results/stats"
	"gocomm/internal/words"
)

// latencyBound is the largest size whose time is all latency.
const latencyBound = 64

// Set is the curves of a file.
type Set struct {
	series []*series // in the order of their first rows
	models []results.Model
	onHost bool
	// RanksPerNode is the most that any run had, or 0 if none says.
	RanksPerNode int
	// Warnings concern the whole file.
	Warnings []string
}

// series is rows that differ only in size.
type series struct {
	key     Key
	points  []costmodel.Point
	slowest []costmodel.Point
}

// Curve is a cost model, and what it was measured on.
type Curve struct {
	*costmodel.Model
	Key         Key
	slowest     []costmodel.Point
	Alpha, Beta float64 // µs, and µs for 10⁹ bytes
	// HeldOut is the sizes on which a profile tested the curve, smallest first.
	HeldOut []results.HeldOut
}

// Read reads any result, or a CSV of bytes and time_us. The choice's routine names the runs of a log
// that does not. An error leaves naming the file to the caller.
func Read(r io.Reader, choice Key) (*Set, error) {
	docs, err := reader.ReadFor(r, choice[Routine])
	if err != nil {
		return nil, err
	}
	set, byKey, keys := new(Set), map[Key]*series{}, map[results.Call]Key{}
	for _, doc := range docs {
		set.Warnings = append(set.Warnings, reader.Warnings(doc)...)
		if err := totalSizes(&doc, choice); err != nil {
			return nil, err
		}
		if doc.Backend != docs[0].Backend {
			return nil, fmt.Errorf("it mixes runs on the %.40q and %.40q backends; keep them in separate files", docs[0].Backend, doc.Backend)
		}
		set.onHost = doc.Backend == "mpi"
		set.noteRanksPerNode(doc.Ranks, doc.Nodes)
		for _, row := range sweeps.AcrossAlgorithms(doc).Results {
			if row.GroupNodes == 0 && row.GroupSize > 0 && (doc.Nodes == 1 || row.GroupSize == doc.Ranks) {
				row.GroupNodes = doc.Nodes
			}
			set.noteRanksPerNode(row.GroupSize, row.GroupNodes)
			key, seen := keys[row.Call()]
			if !seen {
				key = keyOf(row)
				keys[row.Call()] = key
			}
			if byKey[key] == nil {
				byKey[key] = &series{key: key}
				set.series = append(set.series, byKey[key])
			}
			byKey[key].points = append(byKey[key].points, costmodel.Point{Bytes: row.Bytes, Time: row.Time})
			byKey[key].slowest = append(byKey[key].slowest, costmodel.Point{Bytes: row.Bytes, Time: max(row.Time, row.TimeMax)})
		}
		set.models = append(set.models, doc.Models...)
	}
	if len(set.series) == 0 {
		return nil, errors.New("the model is empty: it has no results")
	}
	if slices.ContainsFunc(docs, func(doc results.Document) bool { return !doc.Complete && len(doc.Results) > 0 }) {
		set.Warnings = append(set.Warnings, "warning: the model comes from a run that did not complete")
	}
	if slices.ContainsFunc(docs, func(doc results.Document) bool { return slices.ContainsFunc(doc.Results, results.Row.IsWrong) }) {
		set.Warnings = append(set.Warnings, "warning: the model comes from a run that had wrong data")
	}
	return set, nil
}

func (set *Set) noteRanksPerNode(ranks, nodes int) {
	if nodes > 0 {
		set.RanksPerNode = max(set.RanksPerNode, (ranks+nodes-1)/nodes)
	}
}

// MaxNICs bounds the NICs that a group is taken to use on a node, or is 0. Each GPU is taken to have a NIC,
// but more ranks on host memory than were measured bring no more network.
func (set *Set) MaxNICs() int {
	if set.onHost {
		return set.RanksPerNode
	}
	return 0
}

// totalSizes multiplies OSU's sizes, which are one rank's share, by the chosen number of ranks.
func totalSizes(doc *results.Document, choice Key) error {
	if doc.Source == nil || !doc.Source.PerRank || len(doc.Results) == 0 {
		return nil
	}
	if choice[Routine] != "" && choice[Routine] != doc.Results[0].Routine {
		return nil
	}
	if choice.Ranks() == 0 {
		return fmt.Errorf("the sizes of the %s on line %d are one rank's share, and the file does not say how many ranks ran; give --group-size",
			doc.Results[0].Routine, doc.Source.Line)
	}
	perflog.SetRanks(doc, choice.Ranks())
	return nil
}

func (set *Set) build(s *series) (*Curve, error) {
	points := s.points
	if s.key[Routine] != "" { // a bare CSV is a curve as it stands, in which a repeated size is a step
		points = medians(points)
	}
	model, err := costmodel.New(points)
	if err != nil {
		return nil, err
	}
	c := &Curve{Model: model, Key: s.key, slowest: s.slowest}
	c.Alpha, c.Beta = model.AlphaBeta()
	// A profile's own constants name only their routine, so they apply only if the routine has one curve.
	stated := slices.DeleteFunc(slices.Clone(set.models), func(m results.Model) bool { return routineName(m.Routine) != s.key[Routine] })
	for _, m := range stated {
		if m.GroupSize == 0 || (groups.Shape{Ranks: m.GroupSize, Nodes: m.GroupNodes}) == s.key.Group() {
			c.HeldOut = append(c.HeldOut, m.Unseen...)
		}
	}
	slices.SortFunc(c.HeldOut, func(a, b results.HeldOut) int { return cmp.Compare(a.Bytes, b.Bytes) })
	if len(stated) == 1 && len(matching(set.series, Routine, s.key[Routine])) == 1 {
		c.Alpha, c.Beta = stated[0].Alpha, stated[0].Beta
		if min(c.Alpha, c.Beta) < 0 || max(c.Alpha, c.Beta) > 1e30 {
			return nil, fmt.Errorf("the model's alpha_us, %g, or its beta_us_per_gb, %g, is out of range", c.Alpha, c.Beta)
		}
	}
	return c, nil
}

// Latency is the smallest size's time, less what its bytes take at the largest size's bandwidth. Unlike
// Alpha, it suits a curve that has no small sizes.
func (c *Curve) Latency() float64 {
	points := c.Points()
	first, last := points[0], points[len(points)-1]
	if first.Bytes <= latencyBound {
		return c.Alpha
	}
	return max(first.Time-last.Time*float64(first.Bytes)/float64(last.Bytes), 0)
}

// SlowestRank returns the curve of the slowest rank's times, where the file has them, and not the mean's.
func (c *Curve) SlowestRank() (*costmodel.Model, error) {
	if c.Key[Routine] == "" {
		return c.Model, nil
	}
	return costmodel.New(medians(c.slowest))
}

// medians merges the measurements of each size.
func medians(points []costmodel.Point) (merged []costmodel.Point) {
	times := map[int64][]float64{}
	for _, p := range points {
		times[p.Bytes] = append(times[p.Bytes], p.Time)
	}
	for bytes, t := range times {
		merged = append(merged, costmodel.Point{Bytes: bytes, Time: stats.Median(t)})
	}
	return merged
}

// Summary describes a curve in a JSON document. What the file does not say is null.
type Summary struct {
	Routine    *string `json:"routine"`
	DType      *string `json:"dtype"`
	Placement  *string `json:"placement"`
	GroupSize  *int    `json:"group_size"`
	GroupNodes *int    `json:"group_nodes"`
	LastAxis   int64   `json:"last_axis,omitempty"`
	Points     int     `json:"points"`
	MinBytes   int64   `json:"min_bytes"`
	MaxBytes   int64   `json:"max_bytes"`
	Alpha      float64 `json:"alpha_us"`
	Beta       float64 `json:"beta_us_per_gb"`
}

// Summary returns c's description.
func (c *Curve) Summary() Summary {
	points := c.Points()
	lastAxis, _ := strconv.ParseInt(c.Key[LastAxis], 10, 64)
	return Summary{
		results.Known(c.Key[Routine]), results.Known(c.Key[DType]), results.Known(c.Key[Placement]), results.Known(c.Key.Ranks()),
		results.Known(c.Key.Group().Nodes), lastAxis, len(points), points[0].Bytes, points[len(points)-1].Bytes, c.Alpha, c.Beta,
	}
}

func (s Summary) String() string {
	var text string
	if s.Routine != nil {
		text += *s.Routine + ", "
	}
	if s.DType != nil {
		text += *s.DType + ", "
	}
	if s.GroupSize != nil {
		text += groups.Shape{Ranks: *s.GroupSize, Nodes: *cmp.Or(s.GroupNodes, new(int))}.String() + ", "
	}
	if s.LastAxis > 0 {
		text += fmt.Sprintf("last axis %d, ", s.LastAxis)
	}
	return fmt.Sprintf("%s%s from %s to %s", text, words.Count(s.Points, "point"), words.Bytes(s.MinBytes), words.Bytes(s.MaxBytes))
}

// HasLatency reports whether the curve reaches down to the sizes that give alpha.
func (s Summary) HasLatency() bool { return s.MinBytes <= latencyBound }

// BelowSmallest is the warning for a prediction that runs towards (0, 0), or "" for any other.
func (s Summary) BelowSmallest(bytes int64) string {
	if bytes == 0 || bytes >= s.MinBytes || s.HasLatency() {
		return ""
	}
	return fmt.Sprintf("warning: the model starts at %s, so its times for smaller sizes leave out latency and are too short", words.Bytes(s.MinBytes))
}
