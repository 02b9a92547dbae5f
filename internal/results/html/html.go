// Package html draws gocomm's JSON documents as one HTML page that needs no other file.
package html

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"path"
	"strings"

	"gocomm/internal/results"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// document is any of gocomm's.
type document struct {
	results.Saved
	results.Diagnosed
	// Conclusion is a comparison's.
	Conclusion string `json:"summary"`
}

type content struct {
	Title     string
	Style     template.CSS
	Script    template.JS
	Verdicts  []document
	HeatMaps  []heatMap
	Panels    []panel
	Undrawn   int
	Runs      []run
	PlainText string
}

// Draw returns the page for whatever render gives as JSON: one document or more. Where that has no
// rows to list, the page shows its table as it is.
func Draw(render func(results.Format) ([]byte, error)) ([]byte, error) {
	docs, err := decode(render)
	if err != nil {
		return nil, err
	}
	var plainText []byte
	if docs[0].Results == nil {
		if plainText, err = render(results.Table); err != nil {
			return nil, err
		}
	}
	return newContent(docs, string(plainText)).html()
}

// Write draws saved documents, and below them any plain text.
func Write(w io.Writer, all []results.Saved, plainText string) error {
	docs := make([]document, len(all))
	for i, saved := range all {
		docs[i].Saved = saved
		if c := saved.Check; c != nil {
			docs[i].Diagnosed = c.Diagnosed
			docs[i].Document = results.Document{
				Kind: c.Kind.Kind, Backend: c.Backend, Ranks: c.Ranks, Nodes: c.Nodes, Started: c.Started, Complete: c.Complete, Error: c.Error,
			}
		}
	}
	text, err := newContent(docs, plainText).html()
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

func newContent(docs []document, plainText string) content {
	c := content{Title: "gocomm " + docs[0].Kind, Style: template.CSS(style), Script: template.JS(script), PlainText: plainText}
	if docs[0].File != "" {
		c.Title = "gocomm report"
	}
	trimSharedFolder(docs)
	for _, doc := range docs {
		if doc.Verdict != "" {
			c.Verdicts = append(c.Verdicts, doc)
		}
		if doc.Check != nil && len(doc.Check.Pairs) > 0 {
			c.HeatMaps = append(c.HeatMaps, newHeatMap(doc.Check, doc.File))
		}
		if doc.Results != nil || doc.Backend != "" {
			c.Runs = append(c.Runs, newRun(doc.Saved, len(docs)))
		}
	}
	c.Panels, c.Undrawn = panels(docs)
	return c
}

func decode(render func(results.Format) ([]byte, error)) (docs []document, err error) {
	text, err := render(results.JSON)
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); len(docs) == 0 || decoder.More(); {
		var doc document
		// Another kind of document may use a field's name for something else, which is passed over.
		if err := decoder.Decode(&doc); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
			return nil, fmt.Errorf("drawing the page: %w", err)
		}
		docs = append(docs, doc)
	}
	return docs, nil
}

func trimSharedFolder(docs []document) {
	shared := docs[0].File
	for _, doc := range docs {
		for shared, _ = path.Split(shared); !strings.HasPrefix(doc.File, shared); {
			shared, _ = path.Split(strings.TrimSuffix(shared, "/"))
		}
	}
	for i := range docs {
		docs[i].File = strings.TrimPrefix(docs[i].File, shared)
	}
}

// html parses the template each time, so that a rank which draws nothing pays nothing.
func (c content) html() ([]byte, error) {
	var text bytes.Buffer
	page, err := template.New("page").Funcs(template.FuncMap{"class": func(s string) string { return strings.ReplaceAll(s, " ", "-") }}).Parse(layout)
	if err == nil {
		err = page.Execute(&text, c)
	}
	if err != nil {
		return nil, fmt.Errorf("drawing the page: %w", err)
	}
	return text.Bytes(), nil
}
