package results

import (
	"strings"

	"gocomm/internal/words"
)

// Note marks a row.
type Note string

// The notes.
const (
	Fastest          Note = "fastest"
	Refinement       Note = "bend"
	Outlier          Note = "outlier"
	AboveIdeal       Note = "above-ideal"
	WholeJob         Note = "whole-job"
	PlacementAssumed Note = "placement-assumed"
	OtherHosts       Note = "other-hosts"
	DefaultsAssumed  Note = "defaults-assumed"
	Unaligned        Note = "unaligned"

	// These are about the whole run. CSV has no other place for them.
	RunIncomplete Note = "incomplete"
	RunWrongData  Note = "wrong-data"
	RowsSkipped   Note = "rows-skipped"

	uneven Note = "uneven" // a field of its own in JSON and CSV
)

// meanings are printed under a table that uses them.
var meanings = []struct {
	Note
	text string
}{
	{uneven, "the ranks' times differ widely. A rank can return before its data has arrived, so the\n" +
		"average may beat the wire. Use a larger -n, or read time_max_us in the CSV or JSON."},
	{AboveIdeal, "the ideal assumes that only GPUs reduce. NVLS and SHARP reduce in the switches, and\n" +
		"can pass it. So can a short batch, or a link that is faster than was read or given."},
	{Refinement, "a size that was added where the curve bends."},
	{Outlier, "a group took over 1.2 times as long as the median group."},
	{WholeJob, "nranks is unknown or does not divide this job, so the row ran on all ranks."},
	{PlacementAssumed, "the file gives no nnodes, so the groups are consecutive ranks. If the job's\n" +
		"groups spanned more hosts, they were slower than this."},
	{OtherHosts, "this job cannot spread the groups over nnodes hosts, and used the nearest number that it could."},
	{DefaultsAssumed, "the file does not give the row's routine or type, so a default was used."},
	{Unaligned, "a rank's share is not a multiple of 16 bytes, which NCCL moves more slowly."},
	{RowsSkipped, "the replay skipped some rows of its file, so these add up to less than the total."},
}

// Marks returns a row's notes as a table shows them.
func (r Row) Marks() string { return joinNotes(r.marks()) }

func (r Row) marks() []Note {
	if r.Uneven {
		return append([]Note{uneven}, r.Notes...)
	}
	return r.Notes
}

func joinNotes(notes []Note) string { return strings.Join(words.Names(notes), " ") }

func (n Note) String() string { return string(n) }
