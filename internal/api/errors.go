package api

import (
	"net/http"

	"github.com/failoverd/failoverd/internal/core/model"
)

// HTTPStatus is the HTTP status of a reply with the code.
func HTTPStatus(c model.Code) int { return httpStatus[c] }

var httpStatus = map[model.Code]int{
	model.CodeInvalid:     http.StatusBadRequest,
	model.CodeForbidden:   http.StatusForbidden,
	model.CodeNotFound:    http.StatusNotFound,
	model.CodeConflict:    http.StatusConflict,
	model.CodeRefused:     http.StatusUnprocessableEntity,
	model.CodeTooLarge:    http.StatusRequestEntityTooLarge,
	model.CodeUnavailable: http.StatusServiceUnavailable,
	model.CodeInternal:    http.StatusInternalServerError,
}
