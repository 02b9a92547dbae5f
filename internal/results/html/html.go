// Package html draws gocomm's documents as one HTML page that needs no other file.
package html

import (
	"bytes"
	_ "embed"
	"html/template"
	"io"
	"path"
	"slices"
	"strings"

	"gocomm/internal/results"
)

var (
	//go:embed page.html
	layout string
	//go:embed check.html
	checkLayout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Page is what a page shows. Any part may be left out.
type Page struct {
	// Kind is that of the document, for the title.
	Kind string
	// Verdict and Summary head the page. A check among the Documents brings its own.
	Verdict, Summary string
	// Details are paragraphs that follow the Summary.
	Details []string
	// Graph, Grid and Tables follow the verdict.
	Graph  *Graph
	Grid   *Grid
	Tables []Table
	// Documents are drawn as charts, heat maps and tables.
	Documents []results.Saved
	// Bars is drawn above Alerts, which stand out.
	Bars   *Bars
	Alerts []string
	// Text is shown as it is, below the charts.
	Text string
}

// content is what page.html takes.
type content struct {
	Title       string
	Style       template.CSS
	Script      template.JS
	Verdicts    []verdict
	Trees       []tree
	HeatMaps    []heatMap
	Inventories []inventory
	Panels      []panel
	Undrawn     int
	Runs        []run
	PlainText   string
	Alerts      []string
	Bars        *Bars
	Graph       *Graph
	Grid        *Grid
	Tables      []Table
}

// Write parses the template each time, so that a rank which draws nothing pays nothing.
func (p Page) Write(w io.Writer) error {
	class := func(s string) string { return strings.ReplaceAll(s, " ", "-") }
	page, err := template.New("page").Funcs(template.FuncMap{"class": class}).Parse(layout + checkLayout)
	if err != nil {
		return err
	}
	return page.Execute(w, p.content())
}

func (c *content) addCheck(check *results.Check, file string) {
	if check.Verdict != "" {
		c.Verdicts = append(c.Verdicts, newVerdict(check, file))
	}
	if drawn, known := newTree(check, file); known {
		c.Trees = append(c.Trees, drawn)
	}
	if len(check.Pairs) > 0 {
		c.HeatMaps = append(c.HeatMaps, newHeatMap(check, file))
	}
	if listed := newInventory(check, file); len(listed.Hosts.First) > 0 {
		c.Inventories = append(c.Inventories, listed)
	}
}

func (p Page) content() content {
	c := content{Title: "gocomm " + p.Kind, Style: template.CSS(style), Script: template.JS(script), PlainText: p.Text, Alerts: p.Alerts, Bars: p.Bars}
	c.Graph, c.Grid, c.Tables = p.Graph, p.Grid, p.Tables
	if p.Verdict != "" {
		c.Verdicts = []verdict{{Verdict: p.Verdict, Conclusion: p.Summary, Details: p.Details}}
	}
	docs := withoutSharedFolder(p.Documents)
	for _, doc := range docs {
		if check := doc.Check; check != nil {
			doc.Document = results.Document{Backend: check.Backend, Ranks: check.Ranks, Nodes: check.Nodes, Started: check.Started, Error: check.Error}
			c.addCheck(check, doc.File)
		}
		if doc.Results != nil || doc.Backend != "" {
			c.Runs = append(c.Runs, newRun(doc, len(docs)))
		}
	}
	c.Panels, c.Undrawn = panels(docs)
	return c
}

// Format is the page of a run. It is valid only whole, so all of it is the tail.
var Format results.Format = format{results.JSON}

type format struct{ results.Format }

func (format) Tail(doc *results.Document) ([]byte, error) {
	var text bytes.Buffer
	err := Page{Kind: doc.Kind, Documents: []results.Saved{{Document: *doc}}}.Write(&text)
	return text.Bytes(), err
}

// withoutSharedFolder shortens the names of the files.
func withoutSharedFolder(docs []results.Saved) []results.Saved {
	if len(docs) == 0 {
		return nil
	}
	shared, _ := path.Split(docs[0].File)
	for _, doc := range docs {
		for !strings.HasPrefix(doc.File, shared) {
			shared, _ = path.Split(strings.TrimSuffix(shared, "/"))
		}
	}
	docs = slices.Clone(docs)
	for i := range docs {
		docs[i].File = strings.TrimPrefix(docs[i].File, shared)
	}
	return docs
}
