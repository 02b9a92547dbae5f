package cli

import (
	"math"
	"os"
	"strconv"
	"strings"

	"gocomm/internal/coll/groups"
	"gocomm/internal/job/launcher"
)

// variable reads an empty one as unset.
func variable(name string) (text string, set bool) {
	text = strings.TrimSpace(os.Getenv(name))
	return text, text != ""
}

// readSplit colors processes, as nccl-tests does. There, the GPUs of -g are one process.
func readSplit(v *values) (split groups.Split) {
	if text, set := variable("NCCL_TESTS_SPLIT_MASK"); set {
		mask, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "0x"), 16, 64)
		if err != nil {
			v.refuse("NCCL_TESTS_SPLIT_MASK: %q is not a hexadecimal number", text)
		}
		split = groups.Split{Symbol: "&", Operand: int(mask & math.MaxInt32)}
	} else if text, set := variable("NCCL_TESTS_SPLIT"); set {
		var err error
		if split, err = groups.ParseSplit(text); err != nil {
			v.refuse("NCCL_TESTS_SPLIT: %w", err)
		}
	}
	if launcher.StartedAs() != "" {
		return groups.Split{}
	}
	return split
}

func readFirstGPU(v *values) *int {
	text, set := variable("NCCL_TESTS_DEVICE")
	if !set || text == "-1" {
		return nil
	}
	ordinal, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		v.refuse("NCCL_TESTS_DEVICE: %q is not the number of a GPU", text)
	}
	first := int(ordinal)
	return &first
}

func readMinBusBW(v *values) *float64 {
	text, set := variable("NCCL_TESTS_MIN_BW")
	if !set || text == "-1" {
		return nil
	}
	least, err := strconv.ParseFloat(text, 64)
	if err != nil || !(least >= 0) || math.IsInf(least, 0) {
		v.refuse("NCCL_TESTS_MIN_BW: %q is not a number of GB/s", text)
	}
	return &least
}
