package fabric

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"gocomm/internal/input/sheet"
)

var (
	hostColumn      = &sheet.Column{Names: []string{"host", "hostname", "node"}, Override: "host", Key: true}
	switchColumn    = &sheet.Column{Names: []string{"switch", "leaf"}, Override: "switch"}
	spineColumn     = &sheet.Column{Names: []string{"spine"}}
	domainColumn    = &sheet.Column{Names: []string{"domain", "nvlink_domain"}}
	localRankColumn = &sheet.Column{Names: []string{"local_rank"}}
)

func (t *Topology) readCSV(text []byte) error {
	table, err := sheet.Read(bytes.NewReader(text), hostColumn, switchColumn, spineColumn, domainColumn, localRankColumn)
	if err != nil {
		return err
	}
	if !table.Has(switchColumn) && !table.Has(domainColumn) {
		return errors.New("a topology CSV needs a switch or a domain column beside host")
	}
	spines := map[string]string{}
	err = table.Each(func(row sheet.Row) {
		// set refuses a row that contradicts an earlier one.
		set := func(field *string, column *sheet.Column) {
			value, known := row.FullText(column)
			if known && *field != "" && *field != value {
				row.Refuse(column, fmt.Sprintf("contradicts an earlier row, which has %.40q. If each rail has its own switch, add a local_rank column", *field))
			} else if known {
				*field = strings.Clone(value)
			}
		}
		name, known := row.FullText(hostColumn)
		if !known {
			row.Refuse(hostColumn, "is not a host's name")
		}
		host := t.add(strings.Clone(name))
		leaf := &host.Leaf
		if local, known := row.Whole(localRankColumn); local >= maxLocalRanks {
			row.Refuse(localRankColumn, fmt.Sprintf("is not from 0 to %d", maxLocalRanks-1))
		} else if known {
			leaf = &host.AddRail(int(local)).Leaf
		}
		set(&host.Domain, domainColumn)
		set(&leaf.Switch, switchColumn)
		if spine := spines[leaf.Switch]; leaf.Switch != "" {
			set(&spine, spineColumn)
			spines[leaf.Switch] = spine
		}
	})
	for _, host := range t.hosts {
		host.Spine = spines[host.Switch]
		for i, r := range host.Rails {
			host.Rails[i].Spine = spines[r.Switch]
		}
	}
	return err
}
