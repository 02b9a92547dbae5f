package analyze

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gocomm/internal/fault"
)

// dumpsOf writes a dump for each script but "none". An entry is name/group/seq, where the group is its
// members or "all". It may end in /elements, and then in ! if it is unfinished or in !! if it has started.
func dumpsOf(t *testing.T, backend string, scripts ...string) string {
	dir := t.TempDir()
	for rank, script := range scripts {
		if script == "none" {
			continue
		}
		groups := map[string]any{"all": map[string]string{"desc": "default_pg", "ranks": strings.ReplaceAll(fmt.Sprint(upTo(len(scripts))), " ", ",")}}
		entries := []any{}
		for i, word := range strings.Fields(script) {
			cells := append(strings.Split(strings.TrimRight(word, "!"), "/"), "8")
			seq, _ := strconv.Atoi(cells[2])
			elements, _ := strconv.Atoi(cells[3])
			state := []string{"completed", "scheduled", "started"}[strings.Count(word, "!")]
			if backend == "gloo" {
				state = "scheduled"
			}
			if cells[1] != "all" {
				groups[cells[1]] = map[string]string{"ranks": strings.Join(strings.Split(cells[1], ""), ",")}
			}
			name := backend + ":" + strings.NewReplacer(">", " 9->", "<", " 9<-").Replace(cells[0])
			entries = append(entries, map[string]any{
				"record_id": i, "profiling_name": name, "process_group": []string{cells[1], ""}, "collective_seq_id": seq, "p2p_seq_id": i,
				"input_sizes": [][]int{{elements}}, "output_sizes": [][]int{{8}}, "input_dtypes": []string{"Float"}, "state": state, "retired": !strings.Contains(word, "!"),
			})
		}
		text, _ := json.Marshal(map[string]any{"version": "2.10", "entries": entries, "pg_config": groups})
		write(t, dir, fmt.Sprint("trace_", rank), string(text))
	}
	return dir
}

func TestWhoCausedAHang(t *testing.T) {
	const done, next = "all_reduce/all/1 ", "all_reduce/all/1 all_reduce/all/2! "
	for name, c := range map[string]struct {
		backend  string
		scripts  []string
		kind     string
		culprits []int
	}{
		"absent":                     {"nccl", []string{next, done, next}, absent, []int{1}},
		"behind a waiting rank":      {"nccl", []string{next, done + "all_reduce/12/1!", done, next}, absent, []int{2}},
		"a dead GPU keeps enqueuing": {"nccl", []string{"all_reduce/01/1 all_reduce/all/1!", "all_reduce/01/1! all_reduce/all/1!", "all_reduce/all/1!"}, stuck, []int{1}},
		"enqueued, never started":    {"nccl", []string{"all_reduce/all/1!!", "all_reduce/all/1!", "all_reduce/all/1!!"}, stuck, []int{1}},
		"a pipeline":                 {"nccl", []string{done + "send>1/all/1!", done + "send>2/all/1!", done}, absent, []int{2}},
		"receives posted early":      {"nccl", []string{done + "recv<1/all/1! all_reduce/all/2!", done + "recv<0/all/1! all_reduce/all/2!", done}, absent, []int{2}},
		"both send first":            {"nccl", []string{"send>1/all/0! all_reduce/all/1!", "send>0/all/0! all_reduce/all/1!", "all_reduce/all/1!"}, deadlock, []int{0, 1}},
		"groups in another order":    {"nccl", []string{next, next, done + "all_reduce/012/1!", next}, deadlock, []int{2}},
		"a size differs":             {"nccl", []string{next, next, done + "all_reduce/all/2/9!"}, mismatched, []int{2}},
		"a routine differs":          {"nccl", []string{done + "broadcast/all/2!", next, next}, mismatched, []int{0}},
		"no majority":                {"nccl", []string{next, done + "broadcast/all/2!"}, mismatched, []int{0, 1}},
		"a mismatch that finished":   {"nccl", []string{done, "all_reduce/all/1/9", done}, mismatched, []int{1}},
		"splits that do not add up":  {"nccl", []string{"all_to_all/all/1/7!", "all_to_all/all/1/10!"}, mismatched, []int{0, 1}},
		"the two ends differ":        {"nccl", []string{"send>1/all/0/16!", "recv<0/all/0!", ""}, mismatched, []int{0, 1}},
		"a bad link":                 {"nccl", []string{"send>1/all/0!", "recv<0/all/0!", "all_reduce/all/1!", "all_reduce/all/1!"}, allInCall, []int{0, 1}},
		"all are in the call":        {"nccl", []string{"all_to_all/all/1/7!", "all_to_all/all/1/9!"}, allInCall, []int{}},
		"the last rank died":         {"nccl", []string{next, next, "none"}, noDump, []int{2}},
		"a lost dump is not blamed":  {"nccl", []string{next, "none", done, next}, absent, []int{2}},
		"too few dumps":              {"nccl", []string{next, "none", "none", "none"}, noDump, []int{}},
		"one end of a pipeline":      {"nccl", []string{"send>1/all/0!", "none", "none", "none"}, noDump, []int{}},
		"gloo has timed out":         {"gloo", []string{done + "all_reduce/all/2", done, done + "all_reduce/all/2"}, absent, []int{1}},
		"gloo's mismatch":            {"gloo", []string{done + "all_reduce/all/2/9 barrier/all/3!", done + "all_reduce/all/2", done + "all_reduce/all/2"}, mismatched, []int{0}},
	} {
		doc := analyzed(t, nil, dumpsOf(t, c.backend, c.scripts...))
		if h := doc.Hang; h == nil || !slices.Equal(h.Culprits, c.culprits) || h.Causes[0].Kind != c.kind || fault.CodeOf(doc.Err()) != fault.Missed {
			t.Errorf("%s: got %+v", name, h)
		}
	}
}

func TestDumpsWithoutAHang(t *testing.T) {
	const done = "all_reduce/all/1 all_to_all/all/2/"
	for name, c := range map[string]struct {
		backend string
		scripts []string
		want    fault.Code
	}{
		"sound":                      {"nccl", []string{done + "3", done + "5"}, fault.Success},
		"gloo's mark comes too late": {"gloo", []string{done + "8", done + "8!"}, fault.Success},
		"a dump is missing":          {"nccl", []string{done + "8", "none"}, fault.Failure},
		"the recorder was off":       {"nccl", []string{"", ""}, fault.Failure},
	} {
		if doc := analyzed(t, nil, dumpsOf(t, c.backend, c.scripts...)); doc.Hang != nil || fault.CodeOf(doc.Err()) != c.want {
			t.Errorf("%s: got %q", name, doc.Answer)
		}
	}
}
