package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// maxOpen is how many causes, and other findings, show before the reader asks for the rest.
const maxOpen = 8

// verdict heads the page. It shows each finding once: under its cause if it has one.
type verdict struct {
	Verdict, File, Conclusion, Exclude string
	Details                            []string
	// RuleOut are the settings that can imitate the faults.
	RuleOut []results.Finding
	Causes  folded[cause]
	// Suspects are listed only for a check that was saved with no causes.
	Suspects []results.Suspect
	Others   folded[results.Finding]
}

// folded is a list whose Rest is hidden at first.
type folded[T any] struct{ First, Rest []T }

func fold[T any](list []T) folded[T] {
	n := min(len(list), maxOpen)
	return folded[T]{list[:n], list[n:]}
}

type cause struct {
	Title, NextStep string
	Evidence        folded[results.Finding]
	// Parts identify the devices that it names.
	Parts []string
}

func newVerdict(c *results.Check, file string) verdict {
	v := verdict{Verdict: c.Verdict, File: file, Conclusion: summary(c), Exclude: c.Exclude}
	shown := make([]bool, len(c.Findings))
	take := func(indexes []int) (findings []results.Finding) {
		for _, i := range indexes {
			if i >= 0 && i < len(shown) { // a file may hold anything
				findings, shown[i] = append(findings, c.Findings[i]), true
			}
		}
		return findings
	}
	v.RuleOut = take(c.SettingsToRuleOut())
	inventories := map[string]*results.Inventory{}
	for _, h := range c.Hosts {
		inventories[h.Name] = h.Inventory
	}
	var causes []cause
	for _, each := range c.Causes {
		causes = append(causes, cause{each.Title(len(c.Hosts)), each.NextStep, fold(take(each.Findings)), namedParts(each, inventories)})
	}
	if len(causes) == 0 {
		v.Suspects = c.Suspects
	}
	var others []results.Finding
	for i, f := range c.Findings {
		if !shown[i] {
			others = append(others, f)
		}
	}
	v.Causes, v.Others = fold(causes), fold(others)
	return v
}

func summary(c *results.Check) string {
	sentences := []string{words.Count(len(c.Hosts), "host") + "."}
	add := func(what string, busBW *float64) {
		if busBW != nil {
			sentences = append(sentences, fmt.Sprintf("%s: %s GB/s.", what, results.Rounded(*busBW)))
		}
	}
	add("Within a host", c.Typical.Host)
	add("Between hosts", c.Typical.Pair)
	add("The whole job", c.Typical.Job)
	if n := len(c.Intervals); n > 1 {
		sentences = append(sentences, fmt.Sprintf("This is number %d of %d intervals, and the worst.", c.WorstInterval, n))
	}
	return strings.Join(sentences, " ")
}

// namedParts returns what a vendor needs to find the GPUs or NICs that a cause on one host names.
func namedParts(c results.Cause, inventories map[string]*results.Inventory) (parts []string) {
	if len(c.Hosts) != 1 || inventories[c.Hosts[0]] == nil {
		return nil
	}
	inventory := inventories[c.Hosts[0]]
	names := strings.FieldsFunc(c.Name, func(r rune) bool { return strings.ContainsRune(", +", r) })
	for _, g := range inventory.GPUs {
		if c.Kind == results.GPUPart && slices.Contains(names, g.BusID) {
			parts = append(parts, words.Join([]string{cmp.Or(g.Name, "GPU") + " at " + g.BusID, labelled("serial", g.Serial), labelled("UUID", g.UUID)}))
		}
	}
	for _, nic := range inventory.NICs {
		if c.Kind == results.NICPart && slices.Contains(names, nic.Name) {
			parts = append(parts, words.Join([]string{
				nic.Name, labelled("PCI address", nic.BusID), labelled("model", nic.Model), labelled("firmware", nic.Firmware), labelled("GUID", nic.GUID),
			}))
		}
	}
	return parts
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}
