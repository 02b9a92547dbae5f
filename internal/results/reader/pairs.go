package reader

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
)

const (
	// maxPairs is enough for all pairs of 4,096 hosts, in both directions.
	maxPairs = 17_000_000
	// maxHosts and maxFindings bound what takes far more memory than a row does.
	maxHosts, maxFindings = 1 << 18, 1 << 18
	// maxRails bounds the local ranks, over all hosts, whose place is kept.
	maxRails = 1 << 21
	// maxErrors is how many different errors are kept. Later ones are recorded as "failed".
	maxErrors = 1 << 16
	blockSize = 1 << 16
)

func named(name string) *sheet.Column { return &sheet.Column{Names: []string{name}} }

var (
	hostAColumn, hostBColumn = &sheet.Column{Names: []string{"host_a"}, Key: true}, &sheet.Column{Names: []string{"host_b"}, Key: true}
	pairColumns              = []*sheet.Column{hostAColumn, hostBColumn, busBWColumn}

	roundColumn, localRankColumn, pairErrorColumn   = named("round"), named("local_rank"), named("error")
	toleranceColumn, oversubscriptionColumn         = named("tolerance_pct"), named("oversubscription")
	strictColumn                                    = named("strict")
	findingColumn, severityColumn, categoryColumn   = named("finding"), named("severity"), named("category")
	messageColumn, nextStepColumn                   = named("message"), named("next_step")
	partKindColumn, partNameColumn, partRanksColumn = named("part_kind"), named("part_name"), named("part_local_ranks")
)

// locationColumn says where host_a is, if end is 0, or else host_b.
type locationColumn struct {
	results.LocationColumn
	*sheet.Column
	end int
}

func locationColumns() (all []locationColumn, columns []*sheet.Column) {
	for _, c := range results.LocationColumns {
		for end, suffix := range []string{"_a", "_b"} {
			column := named(c.Name + suffix)
			all, columns = append(all, locationColumn{c, column, end}), append(columns, column)
		}
	}
	return all, columns
}

// pairReader shares one copy of each name and error among the rows, of which there may be millions.
type pairReader struct {
	check   *results.Check
	names   map[string]*string
	details map[pairDetails]*results.Details
	// locations are the columns that the file has. index gives a host's place in the check, and rails counts theirs.
	locations []locationColumn
	index     map[*string]int
	rails     int
	// blocks hold the earlier pairs, since growing one huge slice would copy it again and again.
	blocks [][]results.HostPair
}

type pairDetails struct {
	wrong int64
	err   string
}

func readPairs(r io.Reader) ([]results.Saved, error) {
	locations, columns := locationColumns()
	table, err := sheet.Read(r, slices.Concat([]*sheet.Column{
		roundColumn, localRankColumn, wrongColumn, pairErrorColumn, toleranceColumn, oversubscriptionColumn, strictColumn,
		findingColumn, severityColumn, categoryColumn, messageColumn, nextStepColumn, partKindColumn, partNameColumn, partRanksColumn,
	}, pairColumns, columns)...)
	if err != nil {
		return nil, err
	}
	if err := table.Require(pairColumns...); err != nil {
		return nil, err
	}
	table.MaxRows = maxPairs
	p := pairReader{check: newCheck(results.PairsKind), names: map[string]*string{}, details: map[pairDetails]*results.Details{}}
	p.locations, p.index = slices.DeleteFunc(locations, func(c locationColumn) bool { return !table.Has(c.Column) }), map[*string]int{}
	var tolerance float64
	onlyPairs := len(table.Names()) == len(pairColumns) // as in the largest files, which then read faster
	err = table.Each(func(row sheet.Row) {
		if onlyPairs {
			p.add(p.pair(row), pairDetails{})
			return
		}
		readThreshold(row, toleranceColumn, &tolerance)
		readThreshold(row, oversubscriptionColumn, &p.check.Thresholds.Oversubscription)
		readStrict(row, &p.check.Thresholds)
		if _, isFinding := row.FullText(findingColumn); isFinding && table.Has(severityColumn) {
			p.addFinding(row)
		} else {
			p.addPair(row)
		}
	})
	if err != nil {
		return nil, err
	}
	p.check.Thresholds.Tolerance = cmp.Or(tolerance, results.DefaultTolerance)
	for i := range p.check.Hosts {
		p.check.Hosts[i].Compact()
	}
	p.check.Pairs = slices.Concat(append(p.blocks, p.check.Pairs)...)
	return []results.Saved{{Document: results.Document{Kind: results.PairsKind}, Check: p.check}}, validate(p.check)
}

// readThreshold reads a column whose rows all have the same value. That is 0 until one is read.
func readThreshold(row sheet.Row, column *sheet.Column, threshold *float64) {
	value, known := row.Decimal(column)
	if known && *threshold != 0 && value != *threshold {
		row.Refuse(column, "differs from the rows above; keep such checks in separate files")
	}
	if known {
		*threshold = value
	}
}

// readStrict makes the check strict if any row is.
func readStrict(row sheet.Row, t *results.Thresholds) {
	switch text, known := row.FullText(strictColumn); {
	case !known, isOneOf(text, "false", "no", "0", "0.0"):
	case isOneOf(text, "true", "yes", "1", "1.0"):
		t.Strict = true
	default:
		row.Refuse(strictColumn, "is not true or false")
	}
}

// locate reads where the hosts of a row are.
func (p *pairReader) locate(row sheet.Row, local int, hosts ...*string) {
	for _, column := range p.locations {
		text, known := row.FullText(column.Column)
		if !known || column.end >= len(hosts) {
			continue
		}
		host := &p.check.Hosts[p.index[hosts[column.end]]].Location
		before := len(host.Rails)
		if field := column.Field(host, host.AddRail(local)); *field != text {
			*field = strings.Clone(text)
		}
		p.rails += len(host.Rails) - before
		if p.rails > maxRails {
			row.Refuse(column.Column, "is on one rail more than the 2,097,152 that a file's hosts may have in all")
		}
	}
}

func newCheck(kind string) *results.Check {
	return &results.Check{Kind: results.NewKind(kind), Complete: true, Thresholds: results.Thresholds{Tolerance: results.DefaultTolerance}}
}

func (p *pairReader) host(row sheet.Row, column *sheet.Column) *string {
	text, known := row.FullText(column)
	if name := p.names[text]; name != nil {
		return name
	}
	if !known {
		row.Refuse(column, "is not a host's name")
	} else if len(p.names) == maxHosts {
		row.Refuse(column, "is one host more than the 262,144 that a file may have")
	}
	name := strings.Clone(text)
	p.names[name], p.index[&name] = &name, len(p.check.Hosts)
	p.check.Hosts = append(p.check.Hosts, results.CheckHost{Name: name})
	return &name
}

func isOneOf(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text, word) })
}

func (p *pairReader) pair(row sheet.Row) results.HostPair {
	pair := results.HostPair{A: p.host(row, hostAColumn), B: p.host(row, hostBColumn)}
	if text, _ := row.FullText(busBWColumn); text != "" && text[0] <= '9' || !isOneOf(text, "n/a", "null", "nan", "failed") {
		pair.BusBW = optional(row.Decimal(busBWColumn))
	}
	return pair
}

func (p *pairReader) addPair(row sheet.Row) {
	pair := p.pair(row)
	round, _ := row.Whole(roundColumn)
	localRank, _ := row.Whole(localRankColumn)
	pair.Round, pair.LocalRank = int(round), int(localRank)
	p.locate(row, min(pair.LocalRank, maxLocalRanks), pair.A, pair.B)

	var details pairDetails
	details.wrong, _ = row.Whole(wrongColumn)
	if text, known := row.FullText(pairErrorColumn); known && !isOneOf(text, "0", "0.0", "none", "no", "false", "ok", "-", "n/a", "na", "null", "nan") {
		details.err = text
	}
	p.add(pair, details)
}

func (p *pairReader) add(pair results.HostPair, details pairDetails) {
	if details.err == "" && pair.A != pair.B && (pair.BusBW == nil || *pair.BusBW == 0) {
		details.err = noResult
	}
	pair.Details = p.share(details)
	if len(p.check.Pairs) == blockSize {
		p.blocks, p.check.Pairs = append(p.blocks, p.check.Pairs), make([]results.HostPair, 0, blockSize)
	}
	p.check.Pairs = append(p.check.Pairs, pair)
}

func (p *pairReader) share(d pairDetails) *results.Details {
	if known := p.details[d]; known != nil {
		return known
	}
	if len(p.details) >= maxErrors {
		d.wrong = min(d.wrong, 1)
		if d.err != "" {
			d.err = "failed"
		}
	}
	if p.details[d] == nil {
		d.err = strings.Clone(d.err)
		p.details[d] = &results.Details{Wrong: d.wrong, Error: d.err}
	}
	return p.details[d]
}

// addFinding reads what results.WriteCheckCSV adds to the pairs. A finding has a row for each of its hosts.
func (p *pairReader) addFinding(row sheet.Row) {
	text := func(column *sheet.Column) string {
		cell, _ := row.FullText(column)
		return cell
	}
	all := &p.check.Inspection
	if n := len(*all); n == 0 || (*all)[n-1].Code != text(findingColumn) || (*all)[n-1].Message != text(messageColumn) {
		*all = append(*all, results.Finding{
			Code: text(findingColumn), Severity: strings.ToLower(text(severityColumn)), Category: text(categoryColumn),
			Message: text(messageColumn), NextStep: text(nextStepColumn),
			Part: results.Part{Kind: text(partKindColumn), Name: text(partNameColumn), LocalRanks: partRanks(row)},
		})
	}
	if len(*all) > maxFindings {
		row.Refuse(findingColumn, "is one finding more than the 262,144 that a file may have")
	}
	if _, known := row.FullText(hostAColumn); known {
		last := &(*all)[len(*all)-1]
		host := p.host(row, hostAColumn)
		last.Hosts = append(last.Hosts, *host)
		p.locate(row, 0, host)
	}
}

func partRanks(row sheet.Row) (locals []int) {
	text, _ := row.FullText(partRanksColumn)
	for field := range strings.FieldsSeq(text) {
		local, err := strconv.Atoi(field)
		if err != nil || local < 0 || len(locals) == maxLocalRanks {
			row.Refuse(partRanksColumn, "is not a list of local ranks, such as 0 3")
			return nil
		}
		locals = append(locals, local)
	}
	return locals
}
