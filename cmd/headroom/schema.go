package main

import (
	"io"

	"github.com/headroom/headroom/rules"
)

type schemaCommand struct{}

func (schemaCommand) Run(std streams) error {
	_, err := io.WriteString(std.out, rules.Schema)
	return err
}
