// Swagger UI carries a form's fields over into the JSON body when the media type changes, where they mean
// nothing. With them cleared, it fills in the example.
const freshBodies = () => ({
  statePlugins: {
    oas3: {
      wrapActions: {
        setRequestContentType: (set, { oas3Actions }) => (change) => {
          const { pathMethod } = change;
          oas3Actions.setRetainRequestBodyValueFlag({ value: false, pathMethod });
          oas3Actions.setRequestBodyValue({ value: undefined, pathMethod });
          return set(change);
        },
      },
    },
  },
});

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#docs",
  plugins: [freshBodies],
  tryItOutEnabled: true,
  validatorUrl: null, // left to itself, it sends the document's address to an online validator
});
