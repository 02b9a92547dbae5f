package analyze

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"gocomm/internal/input"
	"gocomm/internal/results/reader"
	"gocomm/internal/workload/pattern"
)

var kindOfDocument = regexp.MustCompile(`^\s*\{\s*"schema":\s*\d+,\s*"kind":\s*"(\w+)"`)

// RefuseOther returns the error for a file that is not PyTorch's. It names the command that reads the file, if one does.
func RefuseOther(r io.Reader) error {
	const reach = 256 << 10
	text, err := input.Unpacked(r)
	if err != nil {
		return err
	}
	start, _ := io.ReadAll(io.LimitReader(text, reach)) // what could be read is enough to tell
	has := func(mark string) bool { return bytes.Contains(start, []byte(mark)) }
	if lastLine := bytes.LastIndexByte(start, '\n'); len(start) == reach && lastLine > 0 {
		start = start[:lastLine]
	}
	_, notResult := reader.ReadAny(bytes.NewReader(start))
	_, notPattern := pattern.Read(bytes.NewReader(start), pattern.Defaults{})
	kind := kindOfDocument.FindSubmatch(start)
	switch {
	case len(bytes.TrimSpace(start)) == 0:
		return errors.New("the file is empty")
	case kind != nil && string(kind[1]) == "analyze":
		return errors.New("this is the output of gocomm analyze; give the job's profiler traces or flight-recorder dumps")
	case notResult == nil, kind != nil:
		return errors.New("this is a result, not a job's trace; gocomm report reads it, and gocomm analyze takes a benchmark's as --model")
	case has("NCCL INFO"), has("NCCL WARN"):
		return errors.New("this is an NCCL log, which holds no times; gocomm patterns reads it")
	case notPattern == nil:
		return errors.New("this is a pattern file; gocomm --patternfile replays it, and gocomm predict --patternfile predicts it")
	case has(`"hidden_size"`), has(`"n_embd"`):
		return errors.New("this is a transformer's config; gocomm plan --transformer reads it")
	case has(`"nodes"`) && has(`"ctrl_deps"`), has(`"nodes"`) && has(`"rf_id"`):
		return errors.New("this is a PyTorch execution trace, which holds no times; give the trace that torch.profiler's export_chrome_trace writes")
	default:
		return errors.New("this is neither a PyTorch profiler trace nor a flight-recorder dump")
	}
}
