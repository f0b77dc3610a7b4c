package server

import "net/http"

func (s *server) lostRoutes(*http.ServeMux) {}
