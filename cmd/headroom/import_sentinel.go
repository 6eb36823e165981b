package main

import (
	"context"
	"fmt"
	"os"

	"github.com/headroom/headroom/rules/sentinel"
)

type importSentinelCommand struct {
	Files  []string       `arg:"" name:"file" help:"Sentinel's JSON rule files, for Java or Go."`
	Caller string         `placeholder:"KEY" help:"The key that stands for Sentinel's origin, such as header:X-Caller. Default: the tenant."`
	Param  map[int]string `placeholder:"N=KEY" help:"The key that stands for argument N of hot-parameter rules, such as 0=query:sku."`
	Kind   string         `placeholder:"KIND" help:"The kind of the rules, such as go-hotspot. Default: told from each file's keys."`
}

// Run prints the rules even if some differ, so that they can be finished by hand.
func (c *importSentinelCommand) Run(_ context.Context, std streams) error {
	var inputs []sentinel.Input
	for _, name := range c.Files {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		inputs = append(inputs, sentinel.Input{Name: name, Text: file})
	}
	text, findings, err := sentinel.Import(sentinel.Options{Caller: c.Caller, Params: c.Param, Kind: c.Kind}, inputs...)
	if err != nil {
		return err
	}
	if _, err := std.out.Write(text); err != nil {
		return err
	}
	differences := 0
	for _, finding := range findings {
		fmt.Fprintln(std.err, finding)
		if finding.Differs {
			differences++
		}
	}
	if differences > 0 {
		return fmt.Errorf("the rules were printed, but differ from Sentinel's in the ways named above (%d); review them before use", differences)
	}
	return nil
}
