// Command gin guards a gin engine, whose full paths become the routes.
//
//	go run ./gin
//	curl localhost:8080/users/ada
package main

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/examples/internal/serve"
)

func main() { serve.Main(newHandler) }

func newHandler(guard *headroom.Guard) http.Handler {
	engine := gin.New()
	engine.Use(gin.Recovery(), guarded(guard))
	engine.GET("/users/:name", func(c *gin.Context) {
		c.String(http.StatusOK, "hello %s\n", c.Param("name"))
	})
	return engine
}
