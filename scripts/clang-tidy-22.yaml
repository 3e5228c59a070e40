# In version 22, bugprone-string-constructor overlooks constructors that have a default allocator.
InheritParentConfig: true
Checks: custom-string-constructor
CustomChecks:
  - Name: string-constructor
    Query: |
      let number ignoringParenImpCasts(integerLiteral())
      match cxxConstructExpr(
        hasDeclaration(cxxMethodDecl(hasName("basic_string"))),
        hasArgument(2, cxxDefaultArgExpr()),
        anyOf(
          hasArgument(0, ignoringParenImpCasts(characterLiteral())),
          hasAnyArgument(ignoringParenImpCasts(integerLiteral(equals(0)))),
          hasAnyArgument(ignoringParenImpCasts(unaryOperator(hasOperatorName("-"), hasUnaryOperand(number)))),
          allOf(hasArgument(0, ignoringParenImpCasts(stringLiteral())), hasArgument(1, number)))).bind("call")
    Diagnostic:
      - BindName: call
        Message: swapped arguments, or a length that is zero, negative or may exceed the literal
        Level: Warning
