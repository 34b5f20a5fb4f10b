// Lints the dashboard. From the repository's root:
//
//     eslint --config tests/stack/eslint.config.mjs src/view/dashboard/assets
//
// Undefined names are left to tsc, which knows the browser's.

const errors = (...rules) => Object.fromEntries(rules.map((rule) => [rule, "error"]));

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc", "write"];

const unbundled = [
  "ImportDefaultSpecifier",
  "ImportNamespaceSpecifier",
  "ImportExpression",
  "ImportDeclaration[specifiers.length=0]",
  "ExportDefaultDeclaration",
  "ExportAllDeclaration",
  "ExportSpecifier",
  "ExportNamedDeclaration > VariableDeclaration:matches([kind!='const'], [declarations.length>1])",
  "ExportNamedDeclaration > VariableDeclaration > VariableDeclarator[id.type!='Identifier']",
];

export default [
  {
    files: ["**/*.js"],
    languageOptions: { ecmaVersion: 2022, sourceType: "module" },
    rules: {
      ...errors(
        "array-callback-return",
        "consistent-return",
        "eqeqeq",
        "no-console",
        "no-constant-binary-expression",
        "no-debugger",
        "no-dupe-else-if",
        "no-dupe-keys",
        "no-empty",
        "no-eval",
        "no-implied-eval",
        "no-invalid-regexp",
        "no-nested-ternary",
        "no-new-func",
        "no-param-reassign",
        "no-self-compare",
        "no-shadow",
        "no-unreachable",
        "no-unsafe-optional-chaining",
        "no-unused-private-class-members",
        "no-useless-escape",
        "no-var",
        "object-shorthand",
        "prefer-const",
        "prefer-template",
      ),
      "no-unused-vars": "error",
      "no-restricted-syntax": [
        "error",
        ...unbundled.map((selector) => ({ selector, message: "src/view/dashboard/bundle.rs does not know this form." })),
      ],
      "no-restricted-properties": [
        "error",
        ...markupSinks.map((property) => ({ property, message: "Text from the cloud must stay text: use el()." })),
      ],
    },
  },
];
