# A function whose role is usable before CloudFormation hands it to Lambda.
#
#   aws cloudformation deploy --stack-name greeter --template-file examples/doors/stack.yaml
AWSTemplateFormatVersion: "2010-09-09"

Parameters:
  Installation:
    Type: String
    Default: settle
    Description: The name of settle's own stack.

Resources:
  Workload:
    Type: Custom::SettleDeployment
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Installation}-ServiceToken
      ServiceTimeout: 900
      Spec:
        roles:
          app:
            trust: [lambda.amazonaws.com]
            policies:
              - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
      Outputs: [roles.app.arn]

  Function:
    Type: AWS::Lambda::Function
    Properties:
      Role: !GetAtt Workload.roles.app.arn
      Runtime: python3.13
      Handler: index.handler
      Code:
        ZipFile: |
          def handler(event, context):
              return "hello"

Outputs:
  RoleArn:
    Value: !GetAtt Workload.roles.app.arn
  FunctionName:
    Value: !Ref Function
