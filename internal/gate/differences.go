package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Difference is something that both sides record, and that changed.
type Difference struct {
	What string `json:"what"`
	Old  string `json:"old"`
	New  string `json:"new"`

	decisive bool // it changes what the times mean
}

func differences(before, after []results.Document) []Difference {
	found := []Difference{}
	add := func(what string, decisive bool, value func(results.Document) string) {
		old, fresh := results.Distinct(before, value), results.Distinct(after, value)
		if len(old) > 0 && len(fresh) > 0 && !slices.Equal(old, fresh) {
			found = append(found, Difference{what, strings.Join(old, " | "), strings.Join(fresh, " | "), decisive})
		}
	}
	for _, fact := range results.Facts {
		add(fact.Name, fact.Decisive, fact.Of)
	}
	if old, fresh := hostNames(before), hostNames(after); len(old) > 0 && len(fresh) > 0 && !maps.Equal(old, fresh) {
		found = append(found, Difference{What: "host names", Old: onlyIn(old, fresh), New: onlyIn(fresh, old)})
	}
	names := map[string]string{}
	for _, doc := range slices.Concat(before, after) {
		maps.Copy(names, doc.Settings())
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		add(name, false, func(doc results.Document) string {
			if value, set := doc.Settings()[name]; set || doc.NCCLSettings == nil {
				return value
			}
			return "unset"
		})
	}
	for _, tuning := range []struct {
		what, variable string
		of             func(results.Call) string
	}{
		{"algorithm", "NCCL_ALGO", func(c results.Call) string { return c.Algo }},
		{"protocol", "NCCL_PROTO", func(c results.Call) string { return c.Proto }},
	} {
		if !slices.ContainsFunc(found, func(d Difference) bool { return d.What == tuning.variable }) {
			add(tuning.what, false, func(doc results.Document) string {
				return strings.Join(results.Distinct(doc.Results, func(row results.Row) string { return cmp.Or(tuning.of(row.Call()), "default") }), ", ")
			})
		}
	}
	return found
}

func hostNames(docs []results.Document) map[string]bool {
	names := map[string]bool{}
	for _, doc := range docs {
		for _, host := range doc.Hosts {
			names[host.Name] = true
		}
	}
	return names
}

func onlyIn(these, others map[string]bool) string {
	own := slices.DeleteFunc(slices.Sorted(maps.Keys(these)), func(name string) bool { return others[name] })
	if shared := len(these) - len(own); shared > 0 {
		return words.Join([]string{words.List(own), words.Count(shared, "shared host")})
	}
	return words.List(own)
}
