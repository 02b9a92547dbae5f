package html

import (
	"cmp"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/results/series"
	"gocomm/internal/words"
)

const (
	// maxPanels and maxPoints keep the page of a huge file usable.
	maxPanels, maxPoints = 60, 300
	// maxFeatures is for each curve.
	maxFeatures = 4
)

// shapes tell curves apart without colour. page.css has a colour for each.
var shapes = []string{
	"M-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0z", "M-3.2-3.2h6.4v6.4h-6.4z", "M0-4.4l4.2 7.4h-8.4z",
	"M0-4.6l4.6 4.6-4.6 4.6-4.6-4.6z", "M0 4.4l4.2-7.4h-8.4z", "M-1.5-4.4h3v2.9h2.9v3h-2.9v2.9h-3v-2.9h-2.9v-3h2.9z",
}

// panel is the charts of one routine, with no more runs and calls than there are shapes.
type panel struct {
	Routine, Shared string
	Curves          []*curve
	Charts          []chart
	Remarks         []string
}

// curve is a series, and how it is drawn. The two placements of a call share a style.
type curve struct {
	series.Series
	Label, Shape string
	Style        int
	Out          bool

	doc      *results.Saved
	features []series.Feature
}

// panels also returns how many it left out.
func panels(docs []results.Saved) (all []panel, undrawn int) {
	type owner struct {
		doc  int
		call results.Call
	}
	type slot struct{ panel, style int }
	slots, next := map[owner]slot{}, map[string]slot{}
	for i := range docs {
		for _, s := range series.Of(series.AcrossAlgorithms(docs[i].Document)) {
			o := owner{i, s.Call}
			o.call.Placement = ""
			at, placed := slots[o]
			if !placed {
				if at = next[s.Routine]; at.style%len(shapes) == 0 {
					at, all = slot{panel: len(all)}, append(all, panel{Routine: cmp.Or(s.Routine, "unnamed routine")})
				}
				slots[o], next[s.Routine] = at, slot{at.panel, at.style + 1}
			}
			all[at.panel].Curves = append(all[at.panel].Curves, &curve{
				Series: s, Shape: shapes[at.style], Style: at.style, Out: s.Placement == results.OutOfPlace, doc: &docs[i], features: s.Features(),
			})
		}
	}
	all, undrawn = all[:min(len(all), maxPanels)], max(len(all)-maxPanels, 0)
	for i := range all {
		all[i].label()
		all[i].remark()
		all[i].Charts = slices.DeleteFunc([]chart{draw(bandwidth, all[i].Curves), draw(latency, all[i].Curves)}, func(c chart) bool { return c.Lines == nil })
	}
	return all, undrawn
}

// label gives each curve what sets it apart, and the panel what they all share.
func (p *panel) label() {
	traits := make([][]string, len(p.Curves))
	for i, c := range p.Curves {
		name := c.doc.File
		if slices.ContainsFunc(p.Curves, func(other *curve) bool { return other.doc != c.doc && other.doc.File == name }) {
			name = c.doc.Title()
		}
		traits[i] = append([]string{name}, c.Traits()[1:]...)
	}
	shared := slices.Clone(traits[0])
	for t := range shared {
		if slices.ContainsFunc(traits, func(own []string) bool { return own[t] != shared[t] }) {
			shared[t] = ""
			continue
		}
		for _, own := range traits {
			own[t] = ""
		}
	}
	p.Shared = words.Join(shared)
	for i, c := range p.Curves {
		c.Label = cmp.Or(words.Join(traits[i]), p.Routine)
	}
}

func (p *panel) remark() {
	for _, c := range p.Curves {
		if more := len(c.features) - maxFeatures; more > 1 { // the last may be about the curve's end
			c.features = slices.Delete(c.features, maxFeatures-1, len(c.features)-1)
			p.Remarks = append(p.Remarks, c.Label+": has "+words.Count(more, "more dip")+" than are marked")
		}
		for _, f := range c.features {
			p.Remarks = append(p.Remarks, c.Label+": "+f.Text)
		}
		if len(c.Points) > maxPoints {
			p.Remarks = append(p.Remarks, c.Label+": has too many sizes to draw them all")
		}
	}
}
