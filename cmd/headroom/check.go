package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/headroom/headroom/rules"
)

type checkCommand struct {
	File   string `arg:"" help:"The rules file, or its http or https URL."`
	Strict bool   `help:"Fail on a warning too."`
	Print  bool   `help:"Print the rules as they were understood, in place of the summary."`
}

func (c *checkCommand) Run(ctx context.Context, std streams) error {
	text, file, err := readRules(ctx, std, c.File, c.Strict)
	if err != nil {
		return err
	}
	if !c.Print {
		_, err = fmt.Fprintf(std.out, "ok: version %s; routes %d, lists %d, limits %d, breakers %d, dependencies %d, features %d\n", rules.Version(text),
			len(file.Routes), len(file.Lists), len(file.Limits), len(file.Breakers), len(file.Outgoing), len(file.Degradation.Features))
		return err
	}
	if text, err = file.YAML(); err == nil {
		_, err = std.out.Write(text)
	}
	return err
}

// readRules reads and checks a rules file, and writes its errors and warnings to std.err.
func readRules(ctx context.Context, std streams, location string, strict bool) ([]byte, *rules.File, error) {
	text, err := rules.Locate(location).Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	file, warnings, err := rules.Check(text)
	if err != nil {
		fmt.Fprintln(std.err, err)
		return nil, nil, errors.New("the rules are not valid")
	}
	for _, warning := range warnings {
		fmt.Fprintln(std.err, "warning:", warning)
	}
	if strict && len(warnings) > 0 {
		return nil, nil, errors.New("the rules have warnings, and --strict is set")
	}
	return text, file, nil
}
