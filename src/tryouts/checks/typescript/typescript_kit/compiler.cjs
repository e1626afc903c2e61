// Type-checks, lints and translates one module for each line of JSON on its input. It never runs what it is given.
"use strict";
const path = require("node:path");
const readline = require("node:readline");
const ts = require("typescript");
const { Linter } = require("eslint");
const tseslint = require("typescript-eslint");

const root = path.dirname(process.env.NODE_PATH).replaceAll("\\", "/");
const { compilerOptions, rules, providers } = require("./settings.json");
const { options } = ts.convertCompilerOptionsFromJson(compilerOptions, root);
const linter = new Linter({ cwd: root });
const plugins = { "@typescript-eslint": tseslint.plugin, "react-hooks": require("eslint-plugin-react-hooks") };

// Library declarations are parsed and resolved only once, since that takes nearly all the time of a fresh `tsc`.
const disk = ts.createCompilerHost(options, true);
const parsed = new Map();
const resolutions = ts.createModuleResolutionCache(root, disk.getCanonicalFileName, options);

function programOf(source) {
  return ts.createProgram([source.fileName], options, {
    ...disk,
    getCurrentDirectory: () => root,
    getModuleResolutionCache: () => resolutions,
    getSourceFile(name, version) {
      if (name === source.fileName) return source;
      if (!parsed.has(name)) parsed.set(name, disk.getSourceFile(name, version));
      return parsed.get(name);
    },
    resolveModuleNameLiterals: (literals, from) =>
      literals.map(({ text }) => ts.resolveModuleName(text, from, options, disk, resolutions)),
  });
}

// `<T>(x) => x` parses only without JSX, and `<p />` only with it.
function parse(text) {
  const how = { languageVersion: options.target, setExternalModuleIndicator: (file) => (file.externalModuleIndicator = true) };
  const [plain, jsx] = ["ts", "tsx"].map((suffix) => ts.createSourceFile(`${root}/solution.${suffix}`, text, how, true));
  const markup = /<\/[\w.]*>|\/>/.test(text);
  return plain.parseDiagnostics.length && (markup || !jsx.parseDiagnostics.length) ? jsx : plain;
}

function translate(source) {
  const emit = { ...options, module: ts.ModuleKind.CommonJS, moduleResolution: undefined, removeComments: true };
  return ts.transpileModule(source.text, { fileName: source.fileName, compilerOptions: emit }).outputText;
}

let providerByName;
function providerOf(name) {
  if (!providerByName) {
    const source = parse(providers.map((each) => `import * as _ from "${each}";`).join("\n"));
    const checker = programOf(source).getTypeChecker();
    providerByName = new Map();
    for (const { moduleSpecifier: from } of source.statements) {
      const names = checker.getExportsOfModule(checker.getSymbolAtLocation(from)).map((each) => each.name);
      for (const each of [...names, from.text.replace("node:", "")]) {
        if (!providerByName.has(each)) providerByName.set(each, from.text);
      }
    }
    providerByName.set("React", "react");
  }
  return providerByName.get(name);
}

// Returns the facts that classify a diagnostic but are not in its text.
function context(program, source, { start, code }) {
  const node = ts.getTokenAtPosition(source, start);
  const facts = { inType: Boolean(ts.findAncestor(node, ts.isPartOfTypeNode)) };
  if (ts.isIdentifier(node) && [2304, 2552, 2503, 2686].includes(code)) facts.provider = providerOf(node.text);
  if (node.parent && ts.isPropertyAccessExpression(node.parent) && node.parent.name === node) {
    const checker = program.getTypeChecker();
    const owner = checker.getApparentType(checker.getTypeAtLocation(node.parent.expression));
    const declarations = owner.symbol?.declarations ?? [];
    const called = ts.isCallExpression(node.parent.parent) && node.parent.parent.expression === node.parent;
    facts.onPromise = owner.symbol?.name === "Promise";
    facts.libraryCall = called && declarations.some((each) => each.getSourceFile() !== source);
  }
  return facts;
}

function topLevelValues(source) {
  return source.statements.flatMap((statement) => {
    const declarations = ts.isVariableStatement(statement) ? statement.declarationList.declarations : [statement];
    return declarations.filter((each) => each.name && ts.isIdentifier(each.name)).map((each) => each.name.text);
  });
}

function compile({ code, tests }) {
  const source = parse(code.replace(/@(?=ts-(?:ignore|nocheck|expect-error))/g, " "));
  const program = programOf(source);
  const describe = (file, diagnostic) => ({
    code: diagnostic.code,
    line: file.getLineAndCharacterOfPosition(diagnostic.start ?? 0).line + 1,
    message: ts.flattenDiagnosticMessageText(diagnostic.messageText, " ").slice(0, 300),
  });
  const suite = parse(tests);
  const testsSyntax = suite.parseDiagnostics.slice(0, 1).map((each) => describe(suite, each));
  const syntax = program.getSyntacticDiagnostics(source).slice(0, 20).map((each) => describe(source, each));
  if (syntax.length) return { syntax, testsSyntax };
  const types = program.getSemanticDiagnostics(source).slice(0, 50);
  const languageOptions = { parser: tseslint.parser, parserOptions: { programs: [program], tsconfigRootDir: root } };
  const config = { files: ["**/*.ts", "**/*.tsx"], languageOptions, plugins, rules };
  const lint = linter.verify(source.text, [config], { filename: source.fileName, allowInlineConfig: false });
  const checker = program.getTypeChecker();
  const module = checker.getSymbolAtLocation(source);
  return {
    testsSyntax,
    types: types.map((each) => ({ ...describe(source, each), ...context(program, source, each) })),
    lint: lint.slice(0, 50).map(({ ruleId, line, message, severity }) => (
      { rule: ruleId ?? "parser", line: line ?? 1, message: message.slice(0, 300), error: severity === 2 }
    )),
    exported: module ? checker.getExportsOfModule(module).map((each) => each.name) : [],
    declared: topLevelValues(source),
    js: translate(source),
    testsJs: translate(suite),
  };
}

function answer(request) {
  try {
    return compile(request);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return { syntax: [{ code: 0, line: 1, message: "The code is nested too deeply to compile." }] };
  }
}

compile({ code: "export const warm: number = 1;", tests: "" });
console.log("ready");
readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  console.log(JSON.stringify(answer(JSON.parse(line)), wellFormed));
});
