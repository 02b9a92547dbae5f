package perflog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// The OSU Micro-Benchmarks and the Intel MPI Benchmarks (IMB) print a title, a header, and a row for each size.
const (
	osuTitle  = "# OSU "
	imbTitle  = "# Benchmarking "
	imbBanner = "MPI Benchmarks "
)

// mpiTable is what the lines above such a table say.
type mpiTable struct {
	program, name, backend, dtype string
	ranks                         int
	columns                       []string
	prefix                        []string // the fields before the header
}

// imbJob is what IMB prints once, around all its tables.
type imbJob struct {
	hasBanner bool
	// Until 2019, the size of its Reduce_scatter was the total.
	before2019 bool
}

var (
	osuName     = regexp.MustCompile(`^(MPI|NCCL|RCCL)(?:-\w+)? (.*?) ?(?:Latency )?Test\b`)
	imbOld      = regexp.MustCompile(`MPI Benchmarks (?:201[0-8]|[2-4]\.)`)
	crashReport = regexp.MustCompile(`exited on signal|non-zero exit code|exited with non-zero|MPI_ABORT|MPI_Abort|BAD TERMINATION|` +
		`Segmentation fault|srun: error|CANCELLED AT|Fatal error in|An error occurred in MPI`)
	// mpiNames has the titles that, folded, are not yet gocomm's name.
	mpiNames = map[string]string{
		"alltoallpersonalizedexchange": "alltoall", "alltoallvpersonalizedexchange": "alltoallv", "bcast": "broadcast", "": "pingpong",
	}
	mpiTypes = map[string]string{"MPI_CHAR": "int8", "MPI_INT": "int32", "MPI_FLOAT": "float32"}
)

// readMPI reports whether the line was OSU's or IMB's.
func (t *reader) readMPI(line string, fields []string) bool {
	if strings.Contains(line, "#") && t.readMPITitle(line) {
		return true
	}
	r := t.run
	if r == nil || r.mpi == nil || r.stage == lastStage {
		return false
	}
	_, comment, isComment := strings.Cut(line, "#")
	switch {
	case strings.Contains(line, "DATA VALIDATION ERROR"):
		r.doc.Source.OutOfBounds = results.Some[int64](1)
	case isComment:
		return t.readMPIComment(comment, fields)
	case t.readMPIRow(fields):
	case crashReport.MatchString(line) && r.doc.Error == "":
		r.doc.Error = errorText(line)
	default:
		return false
	}
	return true
}

func (t *reader) readMPITitle(line string) bool {
	if _, title, found := strings.Cut(line, osuTitle); found && strings.Contains(title, " Test") {
		table := mpiTable{program: "OSU", backend: "mpi"}
		table.name, _, _ = strings.Cut(title, " Test")
		if parts := osuName.FindStringSubmatch(title); parts != nil {
			table.name = parts[2]
			if parts[1] != "MPI" {
				table.backend = "nccl"
			}
		}
		t.startMPI(table)
		return true
	}
	if _, title, found := strings.Cut(line, imbTitle); found && len(strings.Fields(title)) == 1 {
		if t.run != nil && t.run.mpi != nil && t.run.stage != lastStage {
			t.run.doc.Complete = true
		}
		t.startMPI(mpiTable{program: "IMB", backend: "mpi", name: title})
		return true
	}
	if strings.Contains(line, imbBanner) && strings.Contains(line, "Intel") {
		t.imb = imbJob{hasBanner: true, before2019: imbOld.MatchString(line)}
		if t.run != nil && t.run.mpi != nil {
			t.run.stage = lastStage
		}
		return true
	}
	return false
}

func (t *reader) startMPI(table mpiTable) {
	t.endRow()
	table.name = words.Fold(escaped(withoutSpaces(table.name)))
	if name, differs := mpiNames[table.name]; differs {
		table.name = name
	}
	r := t.start(t.line)
	t.open = t.open[:len(t.open)-1] // no line of nccl-tests can belong to it
	r.mpi, r.stage = &table, averageStage
	r.doc.Backend, r.doc.Source.Program = table.backend, table.program
	// OSU prints no footer, and a table that was copied out of IMB's output has none.
	r.doc.Complete = table.program == "OSU" || !t.imb.hasBanner
	r.doc.Source.PerRank = slices.Contains([]string{"allgather", "alltoall", "gather", "scatter"}, table.name) ||
		table.name == "reducescatter" && table.program == "IMB" && !t.imb.before2019
}

func (t *reader) readMPIComment(comment string, fields []string) bool {
	l := textLine{fields: fields}
	isHeader := strings.HasPrefix(comment, " Size ") || strings.HasPrefix(comment, " Size\t") || strings.HasPrefix(comment, "bytes")
	if t.run.mpi.columns != nil && (isHeader || l.after("Datatype:") != "") { // the same test, for another type or mode
		t.run.doc.Complete = true
		again := *t.run.mpi
		again.columns = nil
		t.startMPI(again)
	}
	table := t.run.mpi
	switch {
	case isHeader:
		t.keptBytes += t.lineBytes
		table.columns = mpiColumns(comment)
		table.prefix = slices.Clone(fields[:slices.IndexFunc(fields, func(field string) bool { return strings.Contains(field, "#") })])
	case l.after("Datatype:") != "":
		table.dtype = mpiTypes[strings.TrimSuffix(l.after("Datatype:"), ".")]
	case l.after("#processes", "=") != "":
		ranks, _ := strconv.ParseUint(strings.TrimSuffix(l.after("#processes", "="), ";"), 10, 24)
		table.ranks = int(ranks)
	case l.after("groups", "of") != "":
		table.ranks = int(l.number("groups", "of"))
	case strings.Contains(comment, "entering MPI_Finalize"):
		t.run.doc.Complete, t.run.stage = true, lastStage
	default:
		return false
	}
	return true
}
