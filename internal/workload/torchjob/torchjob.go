// Package torchjob reads the profiler traces and flight-recorder dumps of one PyTorch job, from files
// and folders.
package torchjob

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"gocomm/internal/fault"
	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/flightrecorder"
	"gocomm/internal/workload/torchtrace"
)

// Job is what a job's ranks recorded.
type Job struct {
	// WorldSize is the number of ranks. Where no file states it, it is the least that fits them.
	WorldSize int
	// Traces and Dumps have at most one for each rank, in the order of the ranks.
	Traces []*torchtrace.Trace
	Dumps  []*flightrecorder.Dump
	// Communicators hold every call of the Traces.
	Communicators []*torchtrace.Communicator
	// Files are the names of those that were read.
	Files    []string
	Warnings []string
}

// A file holds a trace, a dump or an error once it has been read.
type file struct {
	name  string
	trace *torchtrace.Trace
	dump  *flightrecorder.Dump
	// lost says why a file that is cut short holds nothing. Unlike err, it leaves the other files of use.
	lost error
	err  error
}

var digits = regexp.MustCompile(`\d+`)

// stem is what the names of all ranks' files have in common.
func stem(name string) string { return digits.ReplaceAllString(name, "0") }

func stemsOf(files []*file) map[string]bool {
	stems := map[string]bool{}
	for _, f := range files {
		stems[stem(f.name)] = true
	}
	return stems
}

func (j *Job) add(files []*file) error {
	var traces, dumps, lost []*file
	filesWarnedOf := map[string][]string{}
	warn := func(f *file, warning string) { filesWarnedOf[warning] = append(filesWarnedOf[warning], f.name) }
	for _, f := range files {
		j.Files = append(j.Files, f.name)
		switch {
		case f.lost != nil:
			lost = append(lost, f)
			warn(f, f.lost.Error()+", and was left out")
		case f.dump != nil:
			dumps = append(dumps, f)
		default:
			traces = append(traces, f)
			for _, warning := range f.trace.Warnings {
				warn(f, warning)
			}
		}
	}
	if len(files) > 0 && len(traces)+len(dumps) == 0 {
		return fault.Usage.Errorf("%q: %w", files[0].name, files[0].lost)
	}
	if err := j.addTraces(traces, warn); err != nil {
		return err
	}
	if err := j.addDumps(dumps, warn); err != nil {
		return err
	}
	if err := checkSameJob(traces, dumps); err != nil {
		return err
	}
	// Gloo's dumps may not give the job's size, so a lost one may be the only sign of the last rank.
	dumpStems := stemsOf(dumps)
	for _, f := range lost {
		if dumpStems[stem(f.name)] {
			j.WorldSize = max(j.WorldSize, rankIn(f.name, len(files), labelledRank, lastNumber)+1)
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(filesWarnedOf)) {
		names := filesWarnedOf[warning]
		where := strconv.Quote(names[0])
		if len(names) > 1 {
			where += " and " + words.Count(len(names)-1, "other file")
		}
		j.Warnings = append(j.Warnings, where+": "+warning)
	}
	communicators, warnings := torchtrace.Match(j.Traces, j.WorldSize)
	j.Communicators, j.Warnings = communicators, append(j.Warnings, warnings...)
	return nil
}

// checkSameJob refuses a dump that shows more ranks than the traces' job had.
func checkSameJob(traces, dumps []*file) error {
	at := slices.IndexFunc(traces, func(f *file) bool { return f.trace.WorldSize > 0 })
	if at < 0 {
		return nil
	}
	sized := traces[at]
	for _, f := range dumps {
		if ranks := max(f.dump.WorldSize, f.dump.Rank+1); ranks > sized.trace.WorldSize {
			return fault.Usage.Errorf("%q is from a job of %s and %q from one of at least %d; give the files of one job",
				sized.name, words.Count(sized.trace.WorldSize, "rank"), f.name, ranks)
		}
	}
	return nil
}

func (j *Job) addTraces(files []*file, warn func(*file, string)) error {
	var sized *file
	for _, f := range files {
		t := f.trace
		if t.WorldSize > 0 && sized != nil && t.WorldSize != sized.trace.WorldSize {
			return fault.Usage.Errorf("%q is from a job of %s and %q from one of %d; give the files of one job",
				sized.name, words.Count(sized.trace.WorldSize, "rank"), f.name, t.WorldSize)
		}
		if t.WorldSize > 0 {
			sized = f
		}
		if t.Rank == c10d.Unknown {
			t.Rank = rankIn(f.name, len(files), labelledRank)
		}
		if t.Rank == c10d.Unknown {
			return fault.Usage.Errorf("%q: the trace does not say which rank it is from; put the rank in its name, as in rank3.json", f.name)
		}
		j.WorldSize = max(j.WorldSize, t.WorldSize, t.Rank+1)
	}
	profiled := func(f *file) torchtrace.Span { return f.trace.Profiled[0] }
	slices.SortStableFunc(files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.trace.Rank, b.trace.Rank), cmp.Compare(profiled(a).Start, profiled(b).Start))
	})
	var previous *file
	for _, f := range files {
		switch {
		case previous == nil || previous.trace.Rank != f.trace.Rank:
			j.Traces = append(j.Traces, f.trace)
		case profiled(previous) == profiled(f):
			warn(f, "it repeats another trace, and was left out")
		case profiled(previous).End > profiled(f).Start:
			return fault.Usage.Errorf("%q and %q are both from rank %d at the same time; give the files of one job", previous.name, f.name, f.trace.Rank)
		default:
			j.Traces[len(j.Traces)-1].Append(f.trace)
		}
		previous = f
	}
	return nil
}

func (j *Job) addDumps(files []*file, warn func(*file, string)) error {
	for _, f := range files {
		f.dump.Rank = rankIn(f.name, len(files), labelledRank, lastNumber)
		if f.dump.Rank == c10d.Unknown {
			return fault.Usage.Errorf("%q: a dump's rank is only in its name, and this name has none; end the name with the rank, as in trace_3", f.name)
		}
		if e := f.dump.Entries; len(e) > 0 && e[0].Group.Ranks != nil && !slices.Contains(e[0].Group.Ranks, f.dump.Rank) {
			return fault.Usage.Errorf("%q: its name makes it the dump of rank %d, but it has calls of %s, which that rank is not in; "+
				"end the name with the global rank", f.name, f.dump.Rank, e[0].Group)
		}
		j.WorldSize = max(j.WorldSize, f.dump.WorldSize, f.dump.Rank+1)
	}
	// Of a rank's two dumps, a pickle may have source lines that the JSON lacks.
	lacksSource := func(f *file) int {
		if slices.ContainsFunc(f.dump.Entries, func(e flightrecorder.Entry) bool { return e.Source != "" }) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(files, func(a, b *file) int {
		if a.dump.Rank != b.dump.Rank {
			return cmp.Compare(a.dump.Rank, b.dump.Rank)
		}
		return cmp.Compare(lacksSource(a), lacksSource(b))
	})
	sameCall := func(a, b flightrecorder.Entry) bool { return a.Args == b.Args && a.Seq == b.Seq && a.State == b.State }
	for i, f := range files {
		switch {
		case i == 0 || files[i-1].dump.Rank != f.dump.Rank:
			j.Dumps = append(j.Dumps, f.dump)
		case slices.EqualFunc(files[i-1].dump.Entries, f.dump.Entries, sameCall):
			warn(f, "it repeats another dump, and was left out")
		default:
			return fault.Usage.Errorf("%q and %q are different dumps, and their names give both to rank %d; give one dump for each rank",
				files[i-1].name, f.name, f.dump.Rank)
		}
	}
	return nil
}

var (
	labelledRank = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:rank|worker)[-_= ]?(\d+)`)
	lastNumber   = regexp.MustCompile(`(\d+)\D*$`)
)

// rankIn looks in a file's name, and then in its folder's. A file that is alone may be taken for rank 0.
func rankIn(name string, files int, patterns ...*regexp.Regexp) int {
	folder, base := filepath.Split(name)
	for _, part := range []string{base, filepath.Base(folder)} {
		for _, pattern := range patterns {
			match := pattern.FindStringSubmatch(part)
			if match == nil {
				continue
			}
			if rank, err := strconv.Atoi(match[1]); err == nil && rank < c10d.MaxRanks {
				return rank
			}
		}
	}
	if files == 1 {
		return 0
	}
	return c10d.Unknown
}

// Hosts returns the number of hosts that a communicator spans, or 0 if the traces do not show it.
func (j *Job) Hosts(comm *torchtrace.Communicator) int {
	hosts := map[string]bool{}
	for _, rank := range comm.Ranks {
		at, _ := slices.BinarySearchFunc(j.Traces, rank, func(t *torchtrace.Trace, rank int) int { return cmp.Compare(t.Rank, rank) })
		hosts[j.Traces[at].Host] = true
	}
	if hosts[""] || len(comm.Ranks) != comm.Size {
		return 0
	}
	return len(hosts)
}
