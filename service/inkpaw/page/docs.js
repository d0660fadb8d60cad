// Left to itself, Swagger UI sends the document's address to an online validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", tryItOutEnabled: true, validatorUrl: null });
