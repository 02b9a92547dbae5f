package nccltests

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
)

// ReadEnvironment reads nccl-tests' variables. An empty one is unset.
func (s *StandIn) ReadEnvironment() error {
	if text := variable("NCCL_TESTS_DEVICE"); text != "" && text != "-1" {
		ordinal, err := strconv.Atoi(text)
		if err != nil || ordinal < 0 || ordinal > math.MaxUint16 {
			return fmt.Errorf("NCCL_TESTS_DEVICE: %q is not the number of a GPU", text)
		}
		s.firstGPU = &ordinal
	}
	if text := variable("NCCL_TESTS_MIN_BW"); text != "" && text != "-1" {
		minimum, err := strconv.ParseFloat(text, 64)
		if err != nil || !(minimum >= 0) || math.IsInf(minimum, 0) {
			return fmt.Errorf("NCCL_TESTS_MIN_BW: %q is not a number of GB/s", text)
		}
		s.MinBusBW = &minimum
	}
	if s.Config.Sweep.Routines[0] == routine.AllToAllV {
		if err := s.Config.readAllToAllV(); err != nil {
			return err
		}
	}
	split, err := readSplit()
	s.Config.Groups.Split = split
	return err
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func readSplit() (split groups.Split, err error) {
	if text := variable("NCCL_TESTS_SPLIT_MASK"); text != "" {
		mask, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "0x"), 16, 64)
		if err != nil {
			return split, fmt.Errorf("NCCL_TESTS_SPLIT_MASK: %q is not a hexadecimal number", text)
		}
		return groups.Split{Symbol: "&", Operand: int(mask & math.MaxInt32)}, nil
	}
	if text := variable("NCCL_TESTS_SPLIT"); text != "" {
		if split, err = groups.ParseSplit(text); err != nil {
			return split, fmt.Errorf("NCCL_TESTS_SPLIT: %w", err)
		}
	}
	return split, nil
}
