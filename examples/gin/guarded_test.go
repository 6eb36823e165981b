package main

import (
	"net/http/httptest"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestEventStreamsHoldNoSlot(t *testing.T) {
	engine := gin.New()
	engine.Use(guarded(guardtest.New(t, headroom.WithMaxLimit(1))))
	engine.GET("/events", func(c *gin.Context) {
		c.SSEvent("greeting", "hello")
		c.Writer.Flush()
		<-c.Request.Context().Done()
	})
	server := httptest.NewServer(engine)
	defer server.Close()
	for range 3 {
		response, err := server.Client().Get(server.URL + "/events")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != 200 {
			t.Errorf("got %d", response.StatusCode)
		}
	}
}
